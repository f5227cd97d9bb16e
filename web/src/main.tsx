import { QueryClientProvider } from "@tanstack/react-query";
import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { loadFailures, queries } from "./api/connection";
import { App } from "./App";
import { restoreTheme } from "./lib/theme";
import "./styles/index.css";
import { Boundary } from "./ui/common";

restoreTheme();
createRoot(document.getElementById("root") as HTMLElement, {
  onCaughtError(error) {
    if (!loadFailures.has(error)) console.error(error);
  },
}).render(
  <StrictMode>
    <QueryClientProvider client={queries}>
      <Boundary>
        <App />
      </Boundary>
    </QueryClientProvider>
  </StrictMode>,
);
