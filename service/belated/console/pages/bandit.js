// One bandit: what is wrong with it, and then what it is doing.

import { get } from "../api.js";
import { el } from "../dom.js";
import { Palette } from "../palette.js";
import { Panel } from "../panel.js";
import { armsPanel } from "../sections/arms.js";
import { decisionList } from "../sections/decisions.js";
import { delayCurve } from "../sections/delays.js";
import { featureEffects } from "../sections/features.js";
import { findingList } from "../sections/findings.js";
import { headline, settingBadges } from "../sections/headline.js";
import { rewardChart, sharesChart } from "../sections/history.js";
import { liftSummary } from "../sections/lift.js";
import { searchForm } from "../sections/search.js";
import { segmentTables } from "../sections/segments.js";
import { card, title } from "../widgets.js";

const FEATURES_REFRESH_MS = 60_000; // They take the service a second or two,
const FEW_DECISIONS = 200; // unless there are as few as this.

export function banditPage(name) {
  const palette = new Palette();
  let featuresDue = 0;

  const badges = el("span", { class: "tagged" });
  const findings = new Panel(findingList);
  const counts = new Panel(headline);
  const lift = new Panel(liftSummary);
  const reward = new Panel(rewardChart);
  const shares = new Panel((history) => sharesChart(history, palette));
  const arms = armsPanel(palette);
  const delays = new Panel(delayCurve);
  const effects = new Panel(featureEffects);
  const segments = new Panel((features) => segmentTables(features, palette));
  const recent = decisionList({ bandit: name });

  const pair = (...cards) => el("div", { class: "pair" }, cards);
  const element = el(
    "div",
    { class: "stack" },
    title(name, badges, searchForm()),
    el("section", { "aria-label": "Findings" }, findings.element),
    el("section", { "aria-label": "Counts" }, counts.element),
    pair(card("Reward per decision", reward.element), card("Share of decisions", shares.element)),
    card("Lift over the control group", lift.element),
    card("Arms", arms.element),
    card("Who wins for whom", segments.element),
    pair(
      card("How long rewards take", delays.element),
      card("Features that matter", effects.element),
    ),
    card("Recent decisions", recent.element),
  );

  async function refresh() {
    const bandit = await get("bandits", name);
    badges.replaceChildren(...settingBadges(bandit));

    const part = (route) => get("bandits", name, route);
    const waits = part("delays");
    const history = part("history").then((found) => {
      palette.assign(found.arms);
      return found;
    });
    await Promise.all([
      findings.load(part("findings").then((found) => ({ ...bandit, ...found }))),
      counts.load(waits.catch(() => null).then((found) => ({ ...bandit, delays: found }))),
      reward.load(history),
      shares.load(history),
      arms.load(part("arms")),
      delays.load(waits),
      lift.load(part("lift")),
      recent.refresh(),
    ]);

    for (const coloured of [arms, segments]) coloured.redraw();

    if (Date.now() < featuresDue) return;
    if (bandit.stats.decisions >= FEW_DECISIONS) featuresDue = Date.now() + FEATURES_REFRESH_MS;
    const features = part("features");
    effects.load(features);
    segments.load(features);
  }
  return { title: name, element, refresh };
}
