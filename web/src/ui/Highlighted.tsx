import { highlightCode } from "@lezer/highlight";
import { useMemo, type ReactNode } from "react";
import { highlighter, useLanguage } from "./languages";
import { Text } from "./Text";

export default function Highlighted({ code, language }: { code: string; language: string }): ReactNode {
  const parser = useLanguage(language)?.parser;
  return useMemo(() => {
    if (!parser) return <Text>{code}</Text>;
    const pieces: ReactNode[] = [];
    const put = (text: string, classes: string): void => {
      const style = classes ? { color: `var(--syntax-${classes.replace(/.* /, "")})` } : undefined;
      pieces.push(
        <span key={pieces.length} style={style}>
          <Text>{text}</Text>
        </span>,
      );
    };
    highlightCode(code, parser.parse(code), highlighter, put, () => pieces.push("\n"));
    return pieces;
  }, [code, parser]);
}
