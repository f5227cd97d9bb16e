import { ImageOff } from "lucide-react";
import { Children, memo, useDeferredValue, type ReactNode } from "react";
import ReactMarkdown, { type Components } from "react-markdown";
import remarkGfm from "remark-gfm";
import { Code } from "./Code";
import { Boundary } from "./common";
import { Block } from "./Text";

/** Longer text is shown unformatted, since parsing it would freeze the UI. */
const longest = 100_000;

const components: Components = {
  // A link is followed only by a click, and shows where it leads.
  a: ({ href = "", children }) =>
    /^(https?|mailto):/i.test(href) ? (
      <a href={href} title={href} target="_blank" rel="noreferrer">
        {children}
      </a>
    ) : (
      <span title={href}>{children}</span>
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
  return (
    <ReactMarkdown remarkPlugins={[remarkGfm]} components={components}>
      {text}
    </ReactMarkdown>
  );
});

/** Markdown from a model or a file. HTML in it stays text. */
export function Markdown({ children }: { children: string }): ReactNode {
  const text = useDeferredValue(children);
  return (
    <div className="prose">
      <Boundary>{text.length > longest ? <Block>{text}</Block> : <Parsed text={text} />}</Boundary>
    </div>
  );
}
