// The agents' skills and commands: the list, the way to a new one, or the editor for one.

import { skillList } from "./skills/list.js";
import { newSkill } from "./skills/new.js";
import { skillPage } from "./skills/skill.js";

export default function skills(page) {
  if (page.argument === "edit") return skillPage(page);
  return page.argument === "new" ? newSkill(page) : skillList(page);
}
