import { BookOpen } from "lucide-react";
import type { ReactNode } from "react";
import type { Agent, Loaded } from "../api/types";
import { openFile } from "../lib/location";
import { Markdown } from "../ui/Markdown";
import { Badge, Empty, Notice } from "../ui/common";
import { Line, Text } from "../ui/Text";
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
        {paths.length > 0 ? "The latest run put these files in the system prompt." : "This agent has none."}
      </p>
      {paths.map((path) => {
        const file = memory.find((candidate) => candidate.path === path);
        return (
          <article key={path} className="card">
            <header>
              <FileLink path={path} />
              <Badge tone={file ? "good" : "quiet"}>{file ? "Loaded" : "Not loaded"}</Badge>
            </header>
            {file && <Markdown>{file.content}</Markdown>}
            <MemoryHistory path={path} />
          </article>
        );
      })}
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
