import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { syntaxHighlighting } from "@codemirror/language";
import { searchKeymap } from "@codemirror/search";
import { Compartment, EditorState } from "@codemirror/state";
import { EditorView, highlightSpecialChars, keymap, lineNumbers } from "@codemirror/view";
import { useEffect, useEffectEvent, useRef, type ReactNode } from "react";
import type { EditorProps } from "./Editor";
import { highlighter, syntaxClasses, useLanguage } from "./languages";
import { nameOf, invisible } from "./Text";

const theme = EditorView.theme({
  "&": { flex: "1", minHeight: "0" },
  "&.cm-focused": { outline: "none" },
  ".cm-scroller": { font: "var(--code)", fontVariantLigatures: "none" },
  ".cm-content": { padding: "10px 0", caretColor: "var(--text)" },
  ".cm-gutters": { background: "none", border: "none", color: "var(--muted)", padding: "0 8px" },
  ".cm-panels": { background: "var(--sunken)", color: "var(--text)", borderColor: "var(--line)" },
  ".cm-button, .cm-textfield": { background: "var(--surface)", color: "var(--text)" },
  ".cm-searchMatch": { background: "var(--ask-line)" },
  ".invisible": { color: "var(--bad)", background: "var(--bad-soft)", borderRadius: "3px", padding: "0 2px" },
  ...Object.fromEntries(Object.keys(syntaxClasses).map((name) => [`.${name}`, { color: `var(--syntax-${name})` }])),
});

const specialCharacters = highlightSpecialChars({
  specialChars: invisible,
  render: (code) =>
    Object.assign(document.createElement("span"), {
      className: "invisible",
      textContent: nameOf(String.fromCodePoint(code)),
    }),
});

const languageSlot = new Compartment();

export default function CodeMirror({ label, initial, language: name, onChange, autoFocus }: EditorProps): ReactNode {
  const host = useRef<HTMLDivElement>(null);
  const view = useRef<EditorView>(null);
  const language = useLanguage(name);
  const readOnly = !onChange;
  const changed = useEffectEvent((text: string) => onChange?.(text));

  useEffect(() => {
    if (!host.current) return;
    // In a shadow root the editor builds its style sheet by script, which the content security policy allows.
    const root = host.current.shadowRoot ?? host.current.attachShadow({ mode: "open" });
    // Setting the separator preserves the file's line endings.
    const separator = initial.includes("\r\n") && !/(?<!\r)\n/.test(initial) ? "\r\n" : "\n";
    const editor = new EditorView({
      root,
      parent: root,
      doc: initial,
      extensions: [
        EditorState.lineSeparator.of(separator),
        EditorView.clipboardInputFilter.of((text) => text.replace(/\r?\n/g, separator)),
        EditorState.readOnly.of(readOnly),
        EditorView.contentAttributes.of({ "aria-label": label, tabindex: "0" }),
        EditorView.lineWrapping,
        EditorView.updateListener.of((update) => {
          if (update.docChanged) changed(update.state.sliceDoc());
        }),
        keymap.of([...defaultKeymap, ...historyKeymap, ...searchKeymap]),
        languageSlot.of([]),
        syntaxHighlighting(highlighter),
        lineNumbers(),
        history(),
        specialCharacters,
        theme,
      ],
    });
    view.current = editor;
    if (autoFocus) editor.focus();
    return () => editor.destroy();
  }, [initial, readOnly, label, autoFocus]);

  useEffect(() => {
    view.current?.dispatch({ effects: languageSlot.reconfigure(language ?? []) });
  }, [language, initial, readOnly, label, autoFocus]);

  return <div ref={host} className={readOnly ? "editor" : "editor editable"} />;
}
