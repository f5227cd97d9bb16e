import { highlightCode } from "@lezer/highlight";
import { useMemo, type ReactNode } from "react";
import type { CodeProps } from "./Code";
import { highlighter, useLanguage } from "./languages";
import { Text } from "./Text";

export default function Highlighted({ code, language, from = 0, to = code.length }: CodeProps): ReactNode {
  const parser = useLanguage(language)?.parser;
  return useMemo(() => {
    if (!parser) return <Text>{code.slice(from, to)}</Text>;
    const pieces: ReactNode[] = [];
    const put = (text: string, classes: string): void => {
      const style = classes ? { color: `var(--syntax-${classes.replace(/.* /, "")})` } : undefined;
      pieces.push(
        <span key={pieces.length} style={style}>
          <Text>{text}</Text>
        </span>,
      );
    };
    highlightCode(code, parser.parse(code), highlighter, put, () => pieces.push("\n"), from, to);
    return pieces;
  }, [code, parser, from, to]);
}
