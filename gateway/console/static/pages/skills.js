// The agents' skills and commands: the list, the way to a new one, and the editor for one.

import { api } from "../api.js";
import { button, h, put } from "../dom.js";
import { editor, unsavedFiles } from "../editor.js";
import { address, fileLinks, paged, removedList, unsavedMark } from "../editor_lists.js";
import { counted, whole } from "../format.js";
import { filters, heading, list, meta, redraw, select } from "../widgets.js";

const ORIGINS = {
  "": "From anywhere",
  learned: "Learned",
  workspace: "In a workspace",
  agent: "In an agent's folder",
  home: "In the home",
  bundled: "Bundled",
  broken: "Not loaded",
};

const kindOf = (place) => (place.has_commands ? "command" : "skill");

/** Where a skill comes from, which also says who has it. `chats` has the names of instances. */
function named({ origin, agent, chat, folder }, chats) {
  if (origin === "learned") return `Learned in ${chats[chat]}`;
  if (origin === "workspace") return `Workspace of ${agent} (${folder})`;
  if (origin === "agent") return `Folder of ${agent} (${folder})`;
  return origin === "home" ? "Home, for every agent" : "Bundled";
}

const choices = (places, chats) => Object.fromEntries(places.map((place) => [place.id, named(place, chats)]));
const labelled = (text, control) => h("label.labelled", h("span", text), control);

/** A row of fields that Enter submits too. */
function form(fields, label, action) {
  const go = button(label, () => element.reportValidity() && action());
  const submitted = (event) => {
    event.preventDefault();
    go.click();
  };
  const element = h("form.fields", { onsubmit: submitted }, fields, go);
  return element;
}

function marks(skill) {
  const pill = (word, tone = "") => h(`span.pill.${tone}`, word);
  return [
    skill.problem && pill("not loaded", "bad"),
    skill.is_hidden && pill("overridden", "warn"),
    skill.is_read_only && pill("read-only"),
  ];
}

/** Which namesakes take its place, and whose place it takes. `shown` draws one of them. */
function namesakes({ hidden_by, hides, is_hidden }, shown) {
  const sentence = (start, { listed, more }) =>
    listed.length &&
    h(
      "p.remark",
      start,
      listed.map((one, place) => [place && "; ", shown(one)]),
      more && `; and ${whole(more)} more`,
    );
  return [
    sentence(is_hidden ? "Overridden by: " : "Overridden for some by: ", hidden_by),
    sentence("Overrides: ", hides),
  ];
}

function all({ me, query, signal }) {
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

  function draw(data) {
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

function start({ signal }) {
  const body = h("div");

  function ask({ places, chats }) {
    const name = h("input", {
      required: true,
      maxlength: 64,
      autocapitalize: "off",
      spellcheck: "false",
      placeholder: "deploy-site",
    });
    const where = h("select");
    const offer = () => {
      const fitting = places
        .filter((place) => kindOf(place) === kind.value)
        .sort((a, b) => Boolean(a.agent) - Boolean(b.agent));
      put(
        where,
        fitting.map((place) => new Option(named(place, chats), place.id)),
      );
    };
    const kind = select(
      "Kind",
      { skill: "Skill: a folder with a SKILL.md", command: "Command: one Markdown file" },
      offer,
    );

    async function begin() {
      const spelt = name.value.trim().toLowerCase().replaceAll(/\s+/g, "-");
      if (!/^[\p{L}\p{N}][\p{L}\p{N}_-]*$/u.test(spelt))
        throw new Error("A name is up to 64 letters, digits and hyphens.");
      const id = `${where.value}/${spelt}${kind.value === "command" ? ".md" : "/SKILL.md"}`;
      const { exists } = await api(`skills/file?${new URLSearchParams({ id })}`);
      location.replace(address("skills", id));
      return { answer: exists && "There is one of that name already. This is it." };
    }

    offer();
    put(body, form([labelled("Name", name), labelled("Kind", kind), labelled("Where", where)], "Continue", begin));
    name.focus();
  }

  api("skills", undefined, signal).then(ask, (error) => put(body, h("p.empty.problem", error.message)));
  return [
    h("a.up", { href: "#/skills" }, "All skills"),
    heading("New skill or command", "Nothing is written until you save."),
    body,
  ];
}

function one({ me, query, signal }) {
  const [id, file] = [query.get("id") ?? "", query.get("file") ?? ""];
  const [top, below] = [h("div.stack"), h("div.stack.live")];
  const path = h("input", {
    required: true,
    maxlength: 200,
    autocapitalize: "off",
    spellcheck: "false",
    placeholder: "references/api.md",
  });
  const adding = form(
    [labelled("New file", path)],
    "Add",
    () => void (location.hash = address("skills", id, path.value.trim())),
  );
  adding.hidden = true;

  function blank({ name, place }) {
    if (file || place.has_commands) return "";
    return `---\nname: ${name}\ndescription: \n---\n`;
  }

  function copying({ copy_to, chats }) {
    const where = select("Where the copy goes", choices(copy_to, chats));
    async function copy() {
      const made = await api(`skills/copy?${new URLSearchParams({ id })}`, { to: where.value });
      location.hash = address("skills", made.id);
      return made;
    }
    return copy_to.length && form([labelled("Override it with a copy in", where)], "Make a copy", copy);
  }

  function onload(data) {
    const { name, place, chats, command, problem, renamed_from, exists } = data;
    const link = (other) => h("a", { href: address("skills", other.id) }, named(other.place, chats));
    const advice = place.has_commands
      ? "Write what the agent is to do."
      : "Say in its description when to use it, and write the steps below the second ---.";
    redraw(
      top,
      heading(name, [meta(named(place, chats), kindOf(place), command && `/${command}`), namesakes(data, link)]),
      !exists && !problem && h("p.notice", `This ${kindOf(place)} is not there yet. ${advice}`),
      problem && problem !== data.file.unreadable && h("p.notice.bad", h("strong", "It is not loaded. "), problem),
      renamed_from && h("p.notice", `It goes by ${name}, since another in its folder is named ${renamed_from} too.`),
    );
    redraw(
      below,
      meta(data.path),
      data.has_folder && exists && [h("h2", "Files"), fileLinks(me, "skills", data, file)],
    );
    adding.hidden = !(data.has_folder && exists) || data.is_read_only;
  }

  function removal({ name, place, exists, problem, can_remove, is_link, file_count, file: { version, read_only } }) {
    const then = () => (location.hash = "#/skills?removed");
    if (file)
      return version && !read_only && { label: "Remove this file", question: `Remove ${file} from ${name}?`, then };
    const others = file_count ? `, with its ${counted(file_count, "other file")}` : "";
    const question = is_link ? `Remove the link to ${name}? What it leads to stays.` : `Remove ${name}${others}?`;
    return (exists || problem) && can_remove && { label: `Remove the ${kindOf(place)}`, question, then };
  }

  const [element] = editor({ me, subject: "skills", id, file, signal, onload, removal, offer: copying, blank });
  return [h("a.up", { href: "#/skills" }, "All skills"), top, element, below, adding];
}

export default function skills(page) {
  if (page.argument === "edit") return one(page);
  return page.argument === "new" ? start(page) : all(page);
}
