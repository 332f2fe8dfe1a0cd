// Memory: search what an agent remembers, and edit its notebook and persona.

import { get, path, query } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { rich, t } from "../lib/i18n.js";
import { nameOf } from "../lib/names.js";
import { debounce } from "../lib/poll.js";
import { href } from "../lib/route.js";
import { status } from "../lib/status.js";
import { editor } from "../parts/editor.js";
import { live } from "../parts/feedback.js";
import { memorySearch } from "../parts/memories.js";
import { agentName, empty, heading, searchBox, select, tabs } from "../parts/widgets.js";

const NOTEBOOK = /** @type {const} */ (["MEMORY.md", "HISTORY.md"]);
const PERSONA = /** @type {const} */ (["base.md", "profile.md", "world.md"]);

/** @type {import("./index.js").Draw} */
export function memory({ item, params }, signal) {
  const agent = status.agent(params.agent)?.id;
  if (!agent) return { node: h("div", { class: "page" }, empty("memory", "error.no_agents")) };
  const file = [...NOTEBOOK, ...PERSONA].find((name) => name === item);
  const isPersona = PERSONA.some((name) => name === item);
  const chat = params.chat ?? "";

  /** A menu shows what is open until the page is really left, which the reader may yet refuse. */
  const menu = (
    /** @type {"agent" | "chat"} */ name,
    /** @type {string[][]} */ options,
    /** @type {string} */ value,
  ) => {
    const node = select(t(`field.${name}`), options, value, (chosen) => {
      node.value = value;
      location.hash = href("memory", item, { agent, [name]: chosen });
    });
    return node;
  };
  const scopeMenu = h("div", { class: "contents" });
  // It shows only where the chats are too many for the menu.
  const chatFilter = searchBox(
    t("memory.find_chat"),
    "",
    debounce(300, signal, () => scopes.refresh()),
  );
  chatFilter.hidden = true;
  const scopes = live({
    signal,
    async load() {
      /** @type {{scopes: {chat: string | null, memories: number}[], next: string | null}} */
      const page = await get(path`/agents/${agent}/scopes` + query({ q: chatFilter.value.trim() }));
      const names = await Promise.all(page.scopes.map((it) => (it.chat ? nameOf(it.chat) : t("memory.shared"))));
      return { ...page, names };
    },
    draw({ scopes: all, next, names }) {
      if (next && !isPersona) chatFilter.hidden = false;
      const label = (/** @type {number} */ index) => [names[index], all[index].chat].filter(Boolean).join(" · ");
      const options = all.map((it, index) => [it.chat ?? "", `${label(index)} (${number(it.memories)})`]);
      fill(scopeMenu, !isPersona && menu("chat", options, chat));
    },
  });

  const route = path`/agents/${agent}/files/${item}` + query({ chat: isPersona ? null : chat });
  const edit = file && editor({ route, name: file, placeholder: t("memory.blank"), signal });
  const node = h(
    "div",
    { class: "page full" },
    heading(
      "nav.memory",
      "memory.lead",
      menu(
        "agent",
        status.agents.map((it) => [it.id, agentName(it)]),
        agent,
      ),
      chatFilter,
      scopeMenu,
    ),
    tabs(
      [undefined, ...NOTEBOOK, ...PERSONA].map((name) => ({
        label: t(name ? `file.${name}` : "memory.search"),
        href: href("memory", name, { agent, chat }),
        isCurrent: name === file,
      })),
    ),
    scopes.node,
    edit ? [h("p", { class: "meta" }, rich(`about.${file}`)), edit.node] : memorySearch(agent, chat, signal),
  );
  return { node, isDirty: edit?.isDirty };
}
