// Asks for the name and the place of a new skill or command, and leads to the editor.

import { api } from "../../api.js";
import { h, put } from "../../dom.js";
import { address } from "../../editor/lists.js";
import { failure, heading, select } from "../../widgets.js";
import { form, kindOf, labelled, named } from "./shared.js";

export function newSkill({ signal }) {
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

  api("skills", undefined, signal).then(ask, (error) => put(body, failure(error.message)));
  return [
    h("a.up", { href: "#/skills" }, "All skills"),
    heading("New skill or command", "Nothing is written until you save."),
    body,
  ];
}
