// One skill or command: its files, and the editor for one of them.

import { api } from "../../api.js";
import { h } from "../../dom.js";
import { editor } from "../../editor/editor.js";
import { address, fileLinks } from "../../editor/lists.js";
import { counted } from "../../format.js";
import { heading, meta, redraw, select } from "../../widgets.js";
import { form, kindOf, labelled, named, namesakes } from "./shared.js";

const choices = (places, chats) => Object.fromEntries(places.map((place) => [place.id, named(place, chats)]));

export function skillPage({ me, query, signal }) {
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
