/** Runs in the page, and returns all that the checks need in one round trip. */
export function readScreen() {
  const all = (selector: string, within: ParentNode = document) => [...within.querySelectorAll(selector)];
  const textOf = (selector: string, within?: ParentNode) => all(selector, within)[0]?.textContent;
  const valueOf = (selector: string, within?: ParentNode) =>
    (all(selector, within)[0] as HTMLInputElement | undefined)?.value;
  function editorText(selector: string, within?: ParentNode): string | undefined {
    const lines = all(selector, within)[0]?.shadowRoot?.querySelectorAll(".cm-content > .cm-line");
    return lines && [...lines].map((line) => line.textContent).join("\n");
  }

  const names: string[] = [];
  const rows = all("[role=treeitem]").map((row) => {
    const [name = "(loading)", ...marks] = row.getAttribute("aria-label")?.split(", ") ?? [];
    names.splice(Number(row.getAttribute("aria-level")) - 1, Infinity, name);
    return { path: `/${names.join("/")}`, marks, expanded: row.getAttribute("aria-expanded") };
  });
  const requests = all(".approval .request").map((request) => ({
    path: textOf("h3 code", request),
    choice: textOf(".choices .badge", request),
    reason: valueOf(".choices input", request) ?? textOf(".choices .aside", request)?.replace("Not sent yet", ""),
    edited: editorText(".editor.editable", request),
  }));
  return {
    user: textOf(".sidebar footer span"),
    thread: new URLSearchParams(location.search).get("thread") ?? "",
    headers: all(".chat > header").length,
    state: all(".composer .stop").length > 0 ? "running" : requests.length > 0 ? "paused" : "idle",
    prompt: all(".transcript .prompt").at(-1)?.textContent,
    draft: valueOf(".composer textarea"),
    queued: textOf(".queued .clip"),
    notices: textOf(".notices") ?? "",
    requests,
    rows,
    unsaved: all(".unsaved button").map((button) => button.textContent),
    path: textOf(".viewer .path"),
    /** The open file's text, unless a diff is shown or there is no file. */
    source: editorText(".viewer .editor:not(.editable)"),
    edit: editorText(".viewer .editor.editable"),
    /** The lines of the other version in a conflict. */
    theirs: all(".viewer .editor.editable")
      .flatMap(({ shadowRoot }) =>
        shadowRoot ? all(".cm-line:not(.cm-changedLine), .cm-deletedLine", shadowRoot) : [],
      )
      .map((line) => line.textContent)
      .filter(Boolean),
    conflict: all(".viewer .conflict").length > 0,
  };
}

export type Screen = ReturnType<typeof readScreen>;
