import { noteOutage, queries } from "./connection";
import { errorOf, SignedOut, unreachable } from "./errors";

export { queries };
export { ApiError, SignedOut } from "./errors";

const keyItem = "paddock.key";

export const storedKey = (): string | null => sessionStorage.getItem(keyItem) ?? localStorage.getItem(keyItem);

export function storeKey(key: string, persist: boolean): void {
  try {
    (persist ? localStorage : sessionStorage).setItem(keyItem, key);
  } catch {
    sessionStorage.setItem(keyItem, key); // drafts may have filled the device's storage
  }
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
    if (init.signal?.aborted) throw error;
    noteOutage();
    throw unreachable();
  });
  if (response.ok) return response;
  const error = await errorOf(response);
  if (error.status === 0) noteOutage();
  if (error instanceof SignedOut && url !== route("session")) void queries.invalidateQueries({ queryKey: ["session"] });
  throw error;
}

/** Reads a response's JSON. The connection can break after the headers have arrived. */
export async function read<T>(response: Response): Promise<T> {
  return (await response.json().catch((error: unknown) => {
    if (error instanceof DOMException) throw error; // an abort
    noteOutage();
    throw unreachable();
  })) as T;
}

export async function get<T>(url: string, signal: AbortSignal): Promise<T> {
  return read<T>(await request(url, { signal }));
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
