import { readFileSync } from "node:fs";
import { defaultClientConditions, defineConfig, type Plugin } from "vite";

// Vite lists the licences of bundled code, but not of fonts that a style sheet names.
const fontLicences: Plugin = {
  name: "font-licences",
  generateBundle() {
    const source = ["inter", "jetbrains-mono"]
      .map((font) => readFileSync(`node_modules/@fontsource-variable/${font}/LICENSE`, "utf8"))
      .join("\n\n");
    this.emitFile({ type: "asset", fileName: "licences/fonts.txt", source });
  },
};

export default defineConfig({
  plugins: [fontLicences],
  // The Markdown parser's browser build decodes entities through innerHTML, which the content security policy forbids.
  resolve: { conditions: ["worker", ...defaultClientConditions] },
  build: {
    assetsInlineLimit: 0,
    chunkSizeWarningLimit: 600,
    license: { fileName: "licences/code.txt" },
    modulePreload: { polyfill: false },
    reportCompressedSize: false,
    // "use client" has no effect without server-side rendering.
    rollupOptions: { onLog: (level, log, report) => log.code !== "MODULE_LEVEL_DIRECTIVE" && report(level, log) },
  },
});
