// Small components that the views share.

import type { UseQueryResult } from "@tanstack/react-query";
import { CircleAlert, Info, LoaderCircle, TriangleAlert, type LucideIcon } from "lucide-react";
import { Component, type ComponentProps, type ReactNode } from "react";
import { useRecoveryTime } from "../api/connection";
import { ApiError, wordsFor } from "../api/errors";
import type { Change, Mode } from "../api/types";
import { Text } from "./Text";

export type Tone = "good" | "ask" | "bad" | "quiet";

export const toneOf: Record<Mode, Tone> = { allow: "good", interrupt: "ask", deny: "bad" };

export function Badge({ tone, children }: { tone: Tone; children: ReactNode }): ReactNode {
  return <span className={`badge ${tone}`}>{children}</span>;
}

export function ExitCode({ code }: { code: number }): ReactNode {
  return <Badge tone={code === 0 ? "good" : "bad"}>Exit code {code}</Badge>;
}

export function Effect({ effect }: { effect: Change["effect"] | "renamed" }): ReactNode {
  return (
    <span className={`effect ${effect}`} role="img" aria-label={effect} title={effect}>
      {effect.charAt(0).toUpperCase()}
    </span>
  );
}

type IconButtonProps = { icon: LucideIcon; label: string } & ComponentProps<"button">;

export function IconButton({ icon: Icon, label, className = "", ...rest }: IconButtonProps): ReactNode {
  return (
    <button type="button" className={`icon-button ${className}`} aria-label={label} title={label} {...rest}>
      <Icon />
    </button>
  );
}

export const Spinner = (): ReactNode => <LoaderCircle className="spin" />;

export function Loading(): ReactNode {
  return (
    <div className="loading" role="status">
      <Spinner /> Loading
    </div>
  );
}

export function Empty(props: { icon: LucideIcon; title: string; children?: ReactNode }): ReactNode {
  return (
    <div className="empty">
      <span className="empty-icon">
        <props.icon />
      </span>
      <strong>{props.title}</strong>
      <div>{props.children}</div>
    </div>
  );
}

const noticeIcons = { good: Info, quiet: Info, ask: TriangleAlert, bad: CircleAlert };

export function Notice({ tone, children, action }: { tone: Tone; children: string; action?: ReactNode }): ReactNode {
  const Icon = noticeIcons[tone];
  return (
    <div className={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
      <Icon />
      <p tabIndex={children.includes("\n") || children.length > 200 ? 0 : undefined}>
        <Text>{children}</Text>
      </p>
      {action}
    </div>
  );
}

export function Failure({ error, retry }: { error: Error | null; retry?: () => unknown }): ReactNode {
  const action = retry && <button onClick={() => retry()}>Try again</button>;
  const recovered = useRecoveryTime();
  if (error instanceof ApiError && error.status === 0 && error.time < recovered) {
    return (
      <Notice tone="quiet" action={action}>
        That did not reach the server, which is back now.
      </Notice>
    );
  }
  return (
    error && (
      <Notice tone="bad" action={action}>
        {wordsFor(error)}
      </Notice>
    )
  );
}

/** Shows a query's data, or that it is loading or has failed. */
export function Await<T>({
  query,
  children,
}: {
  query: UseQueryResult<T>;
  children: (data: T) => ReactNode;
}): ReactNode {
  // Data that has already loaded stays visible while the server is unreachable.
  const kept = query.data !== undefined && query.error instanceof ApiError && query.error.status === 0;
  if (query.error && !kept) return <Failure error={query.error} retry={query.refetch} />;
  return query.data === undefined ? <Loading /> : children(query.data);
}

const broken = new Error("This part of the page could not be shown. What you typed is kept.");

/** An error boundary. It keeps the rest of the UI working when a component fails, for example to load its code. */
export class Boundary extends Component<{ children: ReactNode; fallback?: ReactNode }, { error: Error | null }> {
  override state: { error: Error | null } = { error: null };

  static getDerivedStateFromError(error: Error): { error: Error } {
    return { error };
  }

  override render(): ReactNode {
    const { error } = this.state;
    if (!error) return this.props.children;
    return this.props.fallback ?? <Failure error={broken} retry={() => location.reload()} />;
  }
}
