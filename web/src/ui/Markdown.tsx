import { ImageOff } from "lucide-react";
import { Children, createContext, memo, use, useDeferredValue, type ReactNode } from "react";
import ReactMarkdown, { type Components } from "react-markdown";
import remarkGfm from "remark-gfm";
import { queries } from "../api/client";
import { projectOf } from "../api/files";
import { useScope } from "../api/queries";
import { sessionQuery } from "../api/session";
import { parentOf } from "../lib/format";
import { linkTo } from "../lib/location";
import { linkPaths, resolve } from "../lib/paths";
import { Code } from "./Code";
import { Boundary } from "./common";
import { Block, plain } from "./Text";

/** Longer text is shown unformatted, since parsing it would freeze the UI. */
const longest = 100_000;

const frontMatter = /^\uFEFF?---[ \t]*\r?\n([\w"'-]+:[^]*?)\r?\n(?:---|\.\.\.)[ \t]*(?:\r?\n|$)/;

/** The path of the file that is shown, or "" for a reply. */
const DocumentContext = createContext("");

/** Opens a file of the workspace. In a reply, a relative path starts at the project's folder. */
function FileLink({ href, children }: { href: string; children: ReactNode }): ReactNode {
  const [document, scope] = [use(DocumentContext), useScope()];
  const session = queries.getQueryData(sessionQuery.queryKey);
  const agent = typeof session === "object" ? session.agents.find(({ name }) => name === scope.agent) : undefined;
  const path = resolve(document ? parentOf(document) : agent ? projectOf(agent) : "/", href);
  if (!path) return <span title={href}>{children}</span>;
  return (
    <a title={plain(path)} {...linkTo({ tab: "", path, pane: "workspace" })}>
      {children}
    </a>
  );
}

const components: Components = {
  // A link is followed only by a click, and shows where it leads.
  a: ({ href = "", children }) =>
    /^(https?|mailto):/i.test(href) ? (
      <a href={href} title={href} target="_blank" rel="noreferrer">
        {children}
      </a>
    ) : (
      <FileLink href={href}>{children}</FileLink>
    ),
  // Images are not loaded: the request would send another site whatever a model put in the URL.
  img: ({ src, alt }) => (
    <span className="unloaded-image" title={src}>
      <ImageOff /> Image not loaded{alt && `: ${alt}`}
    </span>
  ),
  code({ className = "", children }) {
    const code = Children.toArray(children)
      .filter((child) => typeof child === "string")
      .join("");
    return (
      <code>
        <Code code={code} language={/language-(\S+)/.exec(className)?.[1] ?? ""} />
      </code>
    );
  },
  pre: ({ children }) => <pre className="block">{children}</pre>,
  input: ({ checked }) => (
    <input type="checkbox" checked={checked} disabled aria-label={checked ? "Done" : "Not done"} />
  ),
};

const Parsed = memo(function Parsed({ text }: { text: string }): ReactNode {
  const [whole = "", fields] = frontMatter.exec(text) ?? [];
  return (
    <>
      {fields && <Block className="front-matter">{fields.replaceAll("\r\n", "\n")}</Block>}
      <ReactMarkdown remarkPlugins={[remarkGfm, linkPaths]} components={components}>
        {text.slice(whole.length)}
      </ReactMarkdown>
    </>
  );
});

/** Markdown from a model, or from the file at `path`. HTML in it stays text. */
export function Markdown({ children, path = "" }: { children: string; path?: string }): ReactNode {
  const text = useDeferredValue(children);
  return (
    <div className="prose">
      <DocumentContext value={path}>
        <Boundary>{text.length > longest ? <Block>{text}</Block> : <Parsed text={text} />}</Boundary>
      </DocumentContext>
    </div>
  );
}
