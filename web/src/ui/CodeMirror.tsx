import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { syntaxHighlighting } from "@codemirror/language";
import { searchKeymap } from "@codemirror/search";
import { Annotation, Compartment, EditorState } from "@codemirror/state";
import { EditorView, highlightSpecialChars, keymap, lineNumbers } from "@codemirror/view";
import { useEffect, useEffectEvent, useLayoutEffect, useRef, useState, type ReactNode } from "react";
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
  "&.cm-merge-b .cm-changedLine": { background: "var(--good-soft)" },
  "&.cm-merge-b .cm-changedText": { background: "var(--good-strong)", color: "var(--text)" },
  // Syntax colours have too little contrast on the strong backgrounds.
  "&.cm-merge-b .cm-changedText *": { color: "inherit" },
  "&.cm-merge-b .cm-deletedChunk": { background: "var(--bad-soft)", paddingLeft: "0" },
  "&.cm-merge-b .cm-deletedChunk .cm-deletedText": { background: "var(--bad-strong)", color: "var(--text)" },
  "&.cm-merge-b .cm-deletedLine": { paddingLeft: "6px" },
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

/** Chromium would keep the colour of replaced text in an inline style, which the content security policy refuses. */
const replacesSelection = EditorView.domEventHandlers({
  beforeinput({ inputType, data }, editor) {
    if (inputType !== "insertText" || !data) return false;
    // The browser reports a new selection in a later task, so the editor may not know of it yet.
    document.dispatchEvent(new Event("selectionchange"));
    const { state } = editor;
    if (state.selection.main.empty || state.readOnly) return false;
    const text = data.replace(/\r?\n/g, state.lineBreak);
    editor.dispatch(state.replaceSelection(text), { userEvent: "input.type", scrollIntoView: true });
    return true;
  },
});

const languageSlot = new Compartment();
const comparisonSlot = new Compartment();
/** Marks a change that the user did not make. */
const outside = Annotation.define<boolean>();

/** Replaces the part of the editor's text that differs from `text`. */
function replaceText(editor: EditorView, text: string): void {
  const next = editor.state.toText(text);
  if (next.eq(editor.state.doc)) return;
  const [a, b] = [editor.state.doc.toString(), next.toString()];
  const shorter = Math.min(a.length, b.length);
  let head = 0;
  let tail = 0;
  while (head < shorter && a[head] === b[head]) head++;
  while (head + tail < shorter && a.at(-1 - tail) === b.at(-1 - tail)) tail++;
  const changes = { from: head, to: a.length - tail, insert: next.slice(head, b.length - tail) };
  editor.dispatch({ changes, annotations: outside.of(true) });
}

export default function CodeMirror(props: EditorProps): ReactNode {
  const { label, initial, original, onChange, autoFocus } = props;
  const host = useRef<HTMLDivElement>(null);
  const view = useRef<EditorView>(null);
  const language = useLanguage(props.language);
  const readOnly = !onChange;
  const changed = useEffectEvent((text: string) => onChange?.(text));
  // Setting the separator preserves the file's line endings. Typing must not change it.
  const usual = initial.includes("\r\n") && !/(?<!\r)\n/.test(initial) ? "\r\n" : "\n";
  const [first] = useState(usual);
  const separator = readOnly ? usual : first;
  const startingText = useEffectEvent(() => initial);

  useEffect(() => {
    if (!host.current) return;
    // In a shadow root the editor builds its style sheet by script, which the content security policy allows.
    const root = host.current.shadowRoot ?? host.current.attachShadow({ mode: "open" });
    const editor = new EditorView({
      root,
      parent: root,
      doc: startingText(),
      extensions: [
        EditorState.lineSeparator.of(separator),
        EditorView.clipboardInputFilter.of((text) => text.replace(/\r?\n/g, separator)),
        EditorState.readOnly.of(readOnly),
        EditorView.contentAttributes.of({ "aria-label": label, tabindex: "0" }),
        EditorView.lineWrapping,
        EditorView.updateListener.of((update) => {
          if (update.transactions.some((tr) => tr.docChanged && !tr.annotation(outside)))
            changed(update.state.sliceDoc());
        }),
        keymap.of([...defaultKeymap, ...historyKeymap, ...searchKeymap]),
        languageSlot.of([]),
        comparisonSlot.of([]),
        syntaxHighlighting(highlighter),
        lineNumbers(),
        history(),
        specialCharacters,
        replacesSelection,
        theme,
      ],
    });
    view.current = editor;
    if (autoFocus) editor.focus();
    return () => editor.destroy();
  }, [separator, readOnly, label, autoFocus]);

  // A layout effect runs before the next key press, which would otherwise be overwritten.
  useLayoutEffect(() => {
    if (view.current) replaceText(view.current, initial);
  }, [initial]);

  useEffect(() => {
    view.current?.dispatch({ effects: languageSlot.reconfigure(language ?? []) });
  }, [language, separator, readOnly, label, autoFocus]);

  useEffect(() => {
    const editor = view.current;
    if (!editor || original === undefined) return;
    let wanted = true;
    import("@codemirror/merge").then(
      ({ unifiedMergeView }) => {
        const comparison = unifiedMergeView({ original, mergeControls: false, gutter: false });
        if (wanted) editor.dispatch({ effects: comparisonSlot.reconfigure(comparison) });
      },
      () => undefined, // the page reloads when it can reach the server again
    );
    return () => {
      wanted = false;
      editor.dispatch({ effects: comparisonSlot.reconfigure([]) });
    };
  }, [original, separator, readOnly, label, autoFocus]);

  return <div ref={host} className={readOnly ? "editor" : "editor editable"} />;
}
