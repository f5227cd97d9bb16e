import { QueryClient } from "@tanstack/react-query";

export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

/** A refusal because nobody is signed in. `by` is what would let the user in: an API key, or a proxy's sign-in. */
export class SignedOut extends ApiError {
  constructor(
    readonly by: "key" | "proxy",
    message: string,
  ) {
    super(401, message);
  }
}

export const queries = new QueryClient({
  // The server is often on the same machine, so requests are sent even when the browser is offline.
  defaultOptions: {
    queries: { retry: false, networkMode: "always" },
    mutations: { networkMode: "always" },
  },
});

const keyItem = "paddock.key";

export const storedKey = (): string | null => sessionStorage.getItem(keyItem) ?? localStorage.getItem(keyItem);

export function storeKey(key: string, persist: boolean): void {
  (persist ? localStorage : sessionStorage).setItem(keyItem, key);
}

export function forgetKey(): void {
  sessionStorage.removeItem(keyItem);
  localStorage.removeItem(keyItem);
}

export type Params = Record<string, string | number>;

/** Returns the URL of one of the web UI's own routes. */
export function route(name: string, params: Params = {}): string {
  const query = new URLSearchParams(Object.entries(params).map(([key, value]) => [key, String(value)]));
  return `/paddock/${name}?${query.toString()}`;
}

/** Makes a request with the stored key. Every failure except an abort is an ApiError with a user-facing message. */
export async function request(url: string, init: RequestInit = {}): Promise<Response> {
  const headers = new Headers(init.headers);
  const key = storedKey();
  if (key) headers.set("X-Api-Key", key);
  // Asked for JSON, a sign-in proxy answers 401. Its redirect to the issuer could not be followed anyway.
  headers.set("Accept", "application/json, */*");
  const response = await fetch(url, { ...init, headers, redirect: "manual" }).catch((error: unknown) => {
    throw init.signal?.aborted ? error : new ApiError(0, "The server cannot be reached.");
  });
  if (response.ok) return response;
  const error = await errorOf(response);
  if (error instanceof SignedOut && url !== route("session")) void queries.invalidateQueries({ queryKey: ["session"] });
  throw error;
}

async function errorOf(response: Response): Promise<ApiError> {
  const { status, type, headers } = response;
  const { detail } = (await response.json().catch(() => ({}))) as { detail?: string };
  // The server's own refusals have a detail, so one without is a proxy's.
  const fromProxy = type === "opaqueredirect" || (!detail && status === 401);
  // Every 401 has a challenge, but only a server that takes more than keys names this realm.
  if (fromProxy || (status === 401 && headers.get("WWW-Authenticate")?.includes('realm="sign-in"'))) {
    return new SignedOut("proxy", "You are not signed in.");
  }
  const message = detail ?? `The server answered with status ${status}.`;
  return status === 401 ? new SignedOut("key", message) : new ApiError(status, message);
}

export async function get<T>(url: string, signal: AbortSignal): Promise<T> {
  return (await (await request(url, { signal })).json()) as T;
}

export function post(url: string, json = "{}"): Promise<Response> {
  return request(url, { method: "POST", headers: { "Content-Type": "application/json" }, body: json });
}

/** Saves a response as a file. A plain link could not carry the key. */
export async function download(url: string, name: string): Promise<void> {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await (await request(url)).blob());
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
