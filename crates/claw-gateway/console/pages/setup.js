// Set-up: from nothing to a working bot, in four steps. Each step saves by itself, and can be taken again later.

import { call, get } from "../lib/api.js";
import { ConfigDraft } from "../lib/config-draft.js";
import { fill, h } from "../lib/dom.js";
import { language, t } from "../lib/i18n.js";
import { href } from "../lib/route.js";
import { Shape } from "../lib/schema.js";
import { status } from "../lib/status.js";
import { live } from "../parts/feedback.js";
import { icon } from "../parts/icons.js";
import { heading } from "../parts/widgets.js";
import { adminStep } from "../setup/admin.js";
import { modelStep } from "../setup/model.js";
import { personaStep } from "../setup/persona.js";
import { platformStep } from "../setup/platform.js";

/** @import { SetupChoices } from "../lib/types.js" */
/** @import { Wizard } from "../setup/step.js" */

const STEPS = { model: modelStep, platform: platformStep, admin: adminStep, persona: personaStep };
const NAMES = /** @type {(keyof typeof STEPS)[]} */ (Object.keys(STEPS));

/** @type {import("./index.js").Draw} */
export function setup({ item, params }, signal) {
  const current = NAMES.find((name) => name === item) ?? NAMES[0];
  const following = NAMES[NAMES.indexOf(current) + 1];
  const next = following ? href("setup", following) : href(status.overview?.accounts.length ? "overview" : "chat");
  const body = h("div", { class: "contents" });
  const loader = live({
    signal,
    load: () => Promise.all([get("/setup"), get("/config/schema")]),
    draw([choices, schema]) {
      /** @type {Wizard} */
      const wizard = { choices, schema: new Shape(schema), signal, params, next, edit, save };
      fill(body, h("section", { class: "card form wizard" }, STEPS[current](wizard)));

      /** @type {Wizard["edit"]} */
      async function edit(change) {
        const draft = new ConfigDraft(await get("/config"));
        addDefaults(draft, choices);
        change(draft);
        return draft.body;
      }
    },
  });
  const node = h(
    "div",
    { class: "page narrow" },
    heading("nav.setup", "setup.lead"),
    progress(current, signal),
    loader.node,
    body,
  );
  return { node };
}

/** @type {Wizard["save"]} */
async function save(edit) {
  await call("PUT", "/config", edit);
}

/**
 * Gives a config that serves no platform yet the recommended settings, and the reader's language.
 * @param {ConfigDraft} draft @param {SetupChoices} choices
 */
function addDefaults(draft, { recommended }) {
  if (draft.at(["channels"]) !== undefined) return;
  for (const [key, value] of Object.entries({ language: language(), ...recommended.gateway })) {
    draft.setIfMissing(["gateway", key], value);
  }
}

/** @param {string} current @param {AbortSignal} signal */
function progress(current, signal) {
  const list = h("ol", { class: "wizard-steps" });
  const marks = NAMES.map(() => h("span", { class: "mark" }));
  const link = (/** @type {(typeof NAMES)[number]} */ name, /** @type {number} */ index) =>
    h(
      "li",
      {},
      h(
        "a",
        { href: href("setup", name), "aria-current": name === current && "step" },
        marks[index],
        t(`setup.${name}`),
      ),
    );
  status.watch(signal, () => {
    const accounts = status.overview?.accounts ?? [];
    const agent = status.agent(undefined);
    const isDone = {
      model: Boolean(agent?.model && !agent.is_starter),
      platform: accounts.some((it) => it.state === "up"),
      admin: accounts.some((it) => it.admins?.length),
      persona: false,
    };
    NAMES.forEach((name, index) => {
      marks[index].classList.toggle("good", isDone[name]);
      fill(marks[index], isDone[name] ? icon("check") : index + 1);
    });
  });
  return fill(list, NAMES.map(link));
}
