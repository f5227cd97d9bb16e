const item = "paddock.theme";

/** Applies the theme that the user chose. The default is the system's theme. */
export function restoreTheme(): void {
  document.documentElement.style.colorScheme = localStorage.getItem(item) ?? "";
}

export function toggleTheme(): void {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  if (localStorage.getItem(item) === null || localStorage.getItem(item) === system) {
    localStorage.setItem(item, system === "dark" ? "light" : "dark");
  } else {
    localStorage.removeItem(item);
  }
  restoreTheme();
}
