import { useQuery } from "@tanstack/react-query";
import { useId, useState, type KeyboardEvent } from "react";
import { scoped, useScope } from "../api/queries";
import type { Command } from "../api/types";
import { Line } from "../ui/Text";

const maxShown = 8;

/** Offers custom commands and skills while the text is a slash and the start of a name. */
export function useCommandMenu(text: string, setText: (text: string) => void) {
  const id = useId();
  const typed = /^\/(\S*)$/.exec(text)?.[1]?.toLowerCase();
  const { data = [] } = useQuery({ ...scoped<Command[]>(useScope(), "commands"), enabled: typed !== undefined });
  // The highlight and a dismissal hold only until the text changes.
  const [state, setState] = useState({ text, index: 0, closed: false });
  const { index, closed } = state.text === text ? state : { index: 0, closed: false };
  const position = ({ name }: Command): number => name.toLowerCase().indexOf(typed ?? "");
  const offered = typed === undefined || closed ? [] : data.filter((command) => position(command) >= 0);
  const shown = offered.sort((a, b) => position(a) - position(b)).slice(0, maxShown);
  const active = shown[index];

  /** Reports whether the menu used the key. Enter on a complete name is left to send it. */
  function takeKey(event: KeyboardEvent): boolean {
    if (!active || event.shiftKey) return false;
    const step = { ArrowUp: shown.length - 1, ArrowDown: 1 }[event.key];
    if (step !== undefined) setState({ text, index: (index + step) % shown.length, closed });
    else if (event.key === "Escape") setState({ text, index, closed: true });
    else if (event.key === "Tab" || (event.key === "Enter" && text !== `/${active.name}`)) setText(`/${active.name} `);
    else return false;
    event.preventDefault();
    return true;
  }

  const menu = active && (
    <ul
      id={id}
      className="command-menu"
      role="listbox"
      aria-label="Commands"
      onMouseDown={(event) => event.preventDefault()}
    >
      {shown.map(({ name, argument_hint: hint = "", description }, i) => (
        <li key={name} id={`${id}-${i}`} role="option" aria-selected={i === index} onClick={() => setText(`/${name} `)}>
          <code className="clip">
            <Line>{`/${name} ${hint}`}</Line>
          </code>
          <span className="aside clip">
            <Line>{description}</Line>
          </span>
        </li>
      ))}
    </ul>
  );
  return { menu, takeKey, attributes: active && { "aria-controls": id, "aria-activedescendant": `${id}-${index}` } };
}
