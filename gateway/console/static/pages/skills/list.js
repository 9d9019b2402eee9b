// Lists and searches the skills and commands of every agent.

import { api } from "../../api.js";
import { button, h, put } from "../../dom.js";
import { address, removedList, unsavedMark } from "../../editor/lists.js";
import { unsavedFiles } from "../../editor/unsaved.js";
import { filters, heading, list, meta, paged } from "../../widgets.js";
import { named, namesakes } from "./shared.js";

const ORIGINS = {
  "": "From anywhere",
  learned: "Learned",
  workspace: "In a workspace",
  agent: "In an agent's folder",
  home: "In the home",
  bundled: "Bundled",
  broken: "Not loaded",
};

function marks(skill) {
  const pill = (word, tone = "") => h(`span.pill.${tone}`, word);
  return [
    skill.problem && pill("not loaded", "bad"),
    skill.is_hidden && pill("overridden", "warn"),
    skill.is_read_only && pill("read-only"),
  ];
}

export function skillList({ me, query, signal }) {
  const search = h("div");

  function row(skill, chats) {
    const { id, name, description, problem, place } = skill;
    return h(
      "a.row",
      { href: address("skills", id), "data-key": id },
      h(
        "div.main",
        h("bdi.title", name),
        h(problem ? "span.problem" : "span.gist", { dir: "auto" }, problem || description),
        meta(named(place, chats), place.has_commands && "command"),
        namesakes(skill, (other) => named(other.place, chats)),
      ),
      h("div.marks", unsavedMark(me, "skills", id), marks(skill)),
    );
  }

  function draw(data, pager) {
    if (!search.firstChild) {
      const agents = { "": "Every agent", ...Object.fromEntries(data.agents.map((name) => [name, name])) };
      const agent = data.agents.length > 1 && { agent: { label: "Agent", options: agents } };
      put(
        search,
        filters(query, restart, {
          q: "Name, description or chat",
          from: { label: "From", options: ORIGINS },
          ...agent,
        }),
      );
    }
    const post = (verb, body) => api(`skills/${verb}`, body).finally(look);
    return [
      removedList(data, post, query.has("removed")),
      list(
        data.rows.map((skill) => row(skill, data.chats)),
        "Nothing matches.",
      ),
      pager,
    ];
  }

  const begun = unsavedFiles(me, "skills").filter(({ file, isNew }) => isNew && !file);
  const reminder = ({ id }) => {
    const name = id
      .replace(/(\/SKILL)?\.md$/, "")
      .split("/")
      .at(-1);
    return h("p.notice", "You began ", h("a", { href: address("skills", id) }, name), ", and haven't saved it.");
  };

  const [body, look, restart] = paged("skills", query, signal, draw);
  const create = button("New", () => void (location.hash = "#/skills/new"), "primary");
  return [
    heading("Skills", "Procedures that the agents read when they need them. Each is a chat command too.", create),
    begun.map(reminder),
    search,
    body,
  ];
}
