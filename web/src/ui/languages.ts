import { StreamLanguage, type Language } from "@codemirror/language";
import { tagHighlighter, tags } from "@lezer/highlight";
import { useQuery } from "@tanstack/react-query";

const scripts = () => import("@codemirror/lang-javascript");
const cLike = () => import("@codemirror/legacy-modes/mode/clike");

/** Each language's names and file extensions, and how to fetch it. */
const loaders: Record<string, () => Promise<Language>> = {
  "js mjs cjs jsx javascript": async () => (await scripts()).jsxLanguage,
  "ts mts cts typescript": async () => (await scripts()).typescriptLanguage,
  tsx: async () => (await scripts()).tsxLanguage,
  "json jsonl": async () => (await import("@codemirror/lang-json")).jsonLanguage,
  "md markdown": async () => (await import("@codemirror/lang-markdown")).markdownLanguage,
  "py python": async () => (await import("@codemirror/lang-python")).pythonLanguage,
  "go golang": async () => (await import("@codemirror/lang-go")).goLanguage,
  "yaml yml": async () => (await import("@codemirror/lang-yaml")).yamlLanguage,
  css: async () => (await import("@codemirror/lang-css")).cssLanguage,
  "html xml svg": async () => (await import("@codemirror/lang-html")).htmlLanguage,
  "sh bash zsh shell": async () => StreamLanguage.define((await import("@codemirror/legacy-modes/mode/shell")).shell),
  "rs rust": async () => StreamLanguage.define((await import("@codemirror/legacy-modes/mode/rust")).rust),
  "rb ruby": async () => StreamLanguage.define((await import("@codemirror/legacy-modes/mode/ruby")).ruby),
  toml: async () => StreamLanguage.define((await import("@codemirror/legacy-modes/mode/toml")).toml),
  sql: async () => StreamLanguage.define((await import("@codemirror/legacy-modes/mode/sql")).standardSQL),
  "c h cc cpp hpp": async () => StreamLanguage.define((await cLike()).cpp),
  java: async () => StreamLanguage.define((await cLike()).java),
  "kt kotlin": async () => StreamLanguage.define((await cLike()).kotlin),
  "cs csharp": async () => StreamLanguage.define((await cLike()).csharp),
};

/** Returns the language for a name or an extension. It is undefined while loading, or if there is none. */
export function useLanguage(name: string): Language | undefined {
  const found = Object.entries(loaders).find(([names]) => names.split(" ").includes(name.toLowerCase()));
  const query = useQuery({
    queryKey: ["language", found?.[0]],
    queryFn: async () => (await found?.[1]()) ?? null,
    staleTime: Infinity,
    structuralSharing: false,
  });
  return query.data ?? undefined;
}

/** Each class has a colour in the variable --syntax-CLASS. */
export const syntaxClasses = {
  keyword: [tags.keyword, tags.tagName, tags.heading],
  string: [tags.string, tags.regexp, tags.monospace, tags.link],
  literal: [tags.number, tags.bool, tags.null, tags.atom, tags.typeName, tags.attributeName],
  name: [tags.function(tags.variableName), tags.definition(tags.variableName), tags.definition(tags.propertyName)],
  comment: [tags.comment, tags.meta],
};

export const highlighter = tagHighlighter(Object.entries(syntaxClasses).map(([name, tag]) => ({ tag, class: name })));
