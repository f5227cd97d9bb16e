// Finds workspace paths in Markdown, so that they can be links.

/** Returns the path that a link leads to from a folder, or undefined if it does not lead to a file. */
export function resolve(folder: string, href: string): string | undefined {
  const [target = ""] = href.replace(/(:\d+){1,2}$/, "").split(/[?#]/);
  if (!target || /^([a-z][\w+.-]*:|\/\/)/i.test(target)) return;
  const names = target.startsWith("/") ? [] : folder.split("/").filter(Boolean);
  try {
    for (const name of decodeURIComponent(target).split("/")) {
      if (name === "..") names.pop();
      else if (name && name !== ".") names.push(name);
    }
  } catch {
    return;
  }
  return `/${names.join("/")}`;
}

interface Node {
  type: string;
  value?: string;
  url?: string;
  children?: Node[];
}

/** Code is a path if it has a slash and its last name has a dot. In prose, it must also start with the slash. */
const inCode = /^(?=.*\/)\/?([\p{L}\p{N}_.@-]+\/)*(?=[^/]*\.\p{L})[\p{L}\p{N}_.@-]+(:\d+){0,2}$/u;
const inProse = /(?<=^|[\s("'])((?:\/[\p{L}\p{N}_.@-]*[\p{L}\p{N}_])+)/u;
const longestPath = 500;

const isPath = (text = ""): boolean => text.length <= longestPath && inCode.test(text);
const linked = (node: Node): Node => (isPath(node.value) ? { type: "link", url: node.value, children: [node] } : node);

function addLinks(parent: Node): void {
  if (parent.type === "link" || parent.type === "linkReference" || !parent.children) return;
  parent.children = parent.children.flatMap((node) => {
    if (node.type === "inlineCode") return linked(node);
    if (node.type === "text") {
      const pieces = node.value?.split(inProse) ?? [];
      return pieces.map((value, i) => (i % 2 ? linked({ type: "text", value }) : { type: "text", value }));
    }
    addLinks(node);
    return node;
  });
}

/** A remark plugin that turns paths into links. */
export const linkPaths = () => addLinks;
