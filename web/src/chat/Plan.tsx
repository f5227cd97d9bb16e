import { ChevronRight, Circle, CircleCheck, CircleDot } from "lucide-react";
import type { ReactNode } from "react";
import type { Todo } from "../api/types";
import { Text } from "../ui/Text";

const marks: Record<string, ReactNode> = {
  pending: <Circle role="img" aria-label="To do" />,
  in_progress: <CircleDot role="img" aria-label="In progress" />,
  completed: <CircleCheck role="img" aria-label="Done" />,
};

export function Todos({ todos }: { todos: Todo[] }): ReactNode {
  return (
    <ol className="todos" tabIndex={0}>
      {todos.map((todo, i) => (
        <li key={i} className={todo.status}>
          {marks[todo.status]}
          <span>
            <Text>{todo.content}</Text>
          </span>
        </li>
      ))}
    </ol>
  );
}

/** The agent's todo list. It collapses when every item is done, or when the caller needs the space. */
export function Plan({ todos, collapsed }: { todos: Todo[]; collapsed: boolean }): ReactNode {
  if (todos.length === 0) return null;
  const done = todos.filter((todo) => todo.status === "completed").length;
  return (
    <details className="plan" open={!collapsed && done < todos.length}>
      <summary>
        <ChevronRight className="chevron" />
        <strong>Plan</strong>
        <span className="clip">{todos.find((todo) => todo.status === "in_progress")?.content}</span>
        <progress value={done} max={todos.length} aria-hidden />
        {done} of {todos.length}
      </summary>
      <Todos todos={todos} />
    </details>
  );
}
