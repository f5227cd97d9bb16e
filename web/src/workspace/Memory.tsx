import { useQuery } from "@tanstack/react-query";
import { BookOpen } from "lucide-react";
import type { ReactNode } from "react";
import { fileOf } from "../api/files";
import { useOwned, useScope } from "../api/queries";
import type { Agent, Loaded } from "../api/types";
import { openFile } from "../lib/location";
import { Markdown } from "../ui/Markdown";
import { Badge, Empty, Notice } from "../ui/common";
import { Line, plain, Text } from "../ui/Text";
import { startEdit } from "./edit";
import { MemoryHistory } from "./MemoryHistory";

function FileLink({ path }: { path: string }): ReactNode {
  return (
    <button className="link" onClick={() => openFile(path)}>
      <code>
        <Line>{path}</Line>
      </code>
    </button>
  );
}

function MemoryFile({ path, loaded }: { path: string; loaded: string | undefined }): ReactNode {
  const scope = useScope();
  const owned = useOwned();
  const isMissing = useQuery(fileOf(scope, path)).data === null;
  function create(): void {
    startEdit(scope.thread, path, null);
    openFile(path);
  }
  return (
    <article className="card">
      <header>
        <FileLink path={path} />
        <span className="spacer" />
        <Badge tone={loaded === undefined || isMissing ? "quiet" : "good"}>
          {isMissing ? "Does not exist" : loaded === undefined ? "Not loaded" : "Loaded"}
        </Badge>
        {isMissing && owned && (
          <button aria-label={`Create ${plain(path)}`} onClick={create}>
            Create
          </button>
        )}
      </header>
      {loaded && <Markdown path={path}>{loaded}</Markdown>}
      <MemoryHistory path={path} />
    </article>
  );
}

export function Memory({ agent, loaded = {} }: { agent: Agent; loaded: Loaded | undefined }): ReactNode {
  const { memory = [], skills = [], skill_errors: errors = [] } = loaded;
  const paths = [...new Set([...memory.map((file) => file.path), ...agent.memory])];
  if (paths.length + agent.skills.length === 0) {
    return (
      <Empty icon={BookOpen} title="This agent has no memory or skills">
        Name files under <code>memory</code> and folders under <code>skills</code> in paddock.yaml. Each run reads them
        again.
      </Empty>
    );
  }
  return (
    <div className="sheet" tabIndex={0}>
      <h2>Memory</h2>
      <p className="aside">
        {paths.length > 0
          ? "Each run puts these files in the system prompt. They are shown as the latest run loaded them."
          : "This agent has none."}
      </p>
      {paths.map((path) => (
        <MemoryFile key={path} path={path} loaded={memory.find((file) => file.path === path)?.content} />
      ))}
      <h2>Skills</h2>
      <p className="aside">
        {agent.skills.length > 0
          ? `The latest run looked for skills in ${agent.skills.join(", ")}.`
          : "This agent has none."}
      </p>
      {errors.map((error) => (
        <Notice key={error} tone="ask">
          {error}
        </Notice>
      ))}
      {skills.map((skill) => (
        <article key={skill.path} className="card">
          <header>
            <strong>
              <Line>{skill.name}</Line>
            </strong>
            <FileLink path={skill.path} />
          </header>
          <p>
            <Text>{skill.description}</Text>
          </p>
        </article>
      ))}
    </div>
  );
}
