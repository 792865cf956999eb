"""Words a ranking's verdict. It claims only what the confidence intervals of the paired seeds support."""

from operator import itemgetter
from statistics import fmean
from typing import Protocol

from fltui_core.common.intervals import CONFIDENCE, MAX_SEEDS, Interval, margin_text, paired_interval, seed_gaps
from fltui_core.common.units import format_duration
from fltui_core.common.words import counted
from fltui_core.results.digits import supported_decimals, with_decimals
from fltui_core.results.experiments import Experiment
from fltui_core.results.failings import failings
from fltui_core.results.ranked_method import RankedMethod
from fltui_core.results.series import Series
from fltui_core.results.text import listed, number


class Ranked(Protocol):
    """What the advice needs of a `Ranking`."""

    @property
    def series(self) -> Series: ...
    @property
    def target(self) -> float | None: ...
    @property
    def contenders(self) -> list[RankedMethod]: ...
    @property
    def references(self) -> list[RankedMethod]: ...
    @property
    def off_headline(self) -> list[RankedMethod]: ...
    @property
    def better_on_own_data(self) -> list[RankedMethod]: ...
    @property
    def leaders(self) -> list[RankedMethod]: ...
    @property
    def without_result(self) -> list[Experiment]: ...
    @property
    def recommended(self) -> RankedMethod | None: ...
    @property
    def confounders(self) -> list[str]: ...
    @property
    def is_one_method(self) -> bool: ...
    @property
    def comparisons(self) -> int: ...
    @property
    def has_intervals(self) -> bool: ...
    @property
    def is_constrained(self) -> bool: ...
    def interval(self, one: RankedMethod, other: RankedMethod) -> Interval | None: ...
    def are_equivalent(self, one: RankedMethod, other: RankedMethod) -> bool: ...
    def more_seeds(self, other: RankedMethod) -> int | None: ...


def advise(ranking: Ranked) -> str:
    """Returns the recommendation. If there is none, it returns the reasons first, and then what the seeds do show."""
    named = {each.title: each.experiment for each in [*ranking.contenders, *ranking.references]}
    failed = failings(named | {each.name: each for each in ranking.without_result})
    if best := ranking.recommended:
        sizes = f", with {best.sizes_text}" if ranking.is_constrained else ""
        sentences = [f"Use {best.title}{sizes}: {_why(ranking, best)}.", *failed]
    else:
        sentences = [*_unfairness(ranking), *failed, *_findings(ranking)]
    return " ".join([*sentences, *_scope(ranking), *_speed(ranking)])


def _why(ranking: Ranked, best: RankedMethod) -> str:
    """Says how far ahead the only method that could be the best is."""
    rival = next(
        (each for each in ranking.contenders if each is not best and seed_gaps(best.scores, each.scores)), None
    )
    if rival is None or _paired_gap(ranking, best, rival) <= 0:
        return "every other method is shown to be worse"
    lead = f"it {_lead(ranking, best, rival)}"
    interval = ranking.interval(best, rival)
    if not rival.is_whole:
        return f"{lead}, on the seeds that both finished"
    if interval and not interval.excludes_zero:
        return f"{lead}, and no other method could be the best, with {CONFIDENCE:.0%} confidence"
    return lead


def _scope(ranking: Ranked) -> list[str]:
    """Says which data the verdict holds for, and which methods it leaves out, where a reader could be misled."""
    sentences = []
    if ranking.off_headline:
        sentences.append("That is on the shared test set, which personal models are not made for.")
    if better := [each.title for each in ranking.better_on_own_data]:
        sentences.append(
            f"On the clients' own data, {ranking.leaders[0].title} scores worse than {listed(better)}: "
            f"add --metric own:{ranking.series.metric.name} to compare them there."
        )
    if references := [each.title for each in ranking.references]:
        sentences.append(f"This leaves out {listed(references)}, for which all the clients' data is in one place.")
    return sentences


def _unfairness(ranking: Ranked) -> list[str]:
    if ranking.is_one_method:
        difference = f" Between its runs, {listed(ranking.confounders)}." if ranking.confounders else ""
        return [f"There is only one method, so none is recommended.{difference}"]
    if ranking.confounders:
        reasons = listed(ranking.confounders)
        return [f"Nothing is recommended, because something besides the method could explain a gap: {reasons}."]
    return []


def _findings(ranking: Ranked) -> list[str]:
    best, second, *_ = ranking.contenders
    leaders = ranking.leaders
    if all(_has_not_learnt(each.experiment) for each in ranking.contenders):
        return ["No method has learnt, so none is ahead."]
    if survivor := next((each for each in leaders if not each.is_whole), None):
        rival = second if survivor is best else best
        return [f"{_on_shared_seeds(ranking, survivor, rival)}, but surviving seeds alone recommend nothing."]
    if len(leaders) == 1:
        return [f"As they were run, {_gap(ranking, best, second)}."]
    if not ranking.has_intervals:
        advice = "Run at least three, the same for each method."
        shared = len(best.scores.keys() & second.scores)
        if not shared:
            return [f"{best.title} and {second.title} share no seed, so chance could explain their gap.", advice]
        seeds = "one seed" if shared == 1 else "two seeds"
        return [f"{_gap(ranking, best, second)}, but {seeds} cannot show whether that is chance.", advice]
    names = listed([each.title for each in leaders])
    sentences = [f"{names} are not separated: {'either' if len(leaders) == 2 else 'any of them'} could be the best."]
    if behind := [each.title for each in ranking.contenders if each not in leaders]:
        sentences.append(f"{listed(behind)} {'is' if len(behind) == 1 else 'are'} shown to be worse than the best.")
    if alike := [each.title for each in leaders[1:] if ranking.are_equivalent(leaders[0], each)]:
        sentences.append(
            f"{leaders[0].title} is equivalent to {listed(alike)}, within {margin_text(ranking.series.metric)}."
        )
    if ranking.confounders or any(each.experiment.guesses for each in leaders):
        return sentences
    return [*sentences, *_seeds_needed(ranking)]


def _has_not_learnt(experiment: Experiment) -> bool:
    return all(run.guess and not run.guess.model for run in experiment.runs)


def _on_shared_seeds(ranking: Ranked, one: RankedMethod, other: RankedMethod) -> str:
    count = len(one.scores.keys() & other.scores)
    if not count:
        return f"{one.title} and {other.title} have no finished seed in common"
    return f"On the {counted(count, 'seeds')} that both finished, {_gap(ranking, one, other)}"


def _gap(ranking: Ranked, one: RankedMethod, other: RankedMethod) -> str:
    """Says which of two methods is ahead on the seeds that they share."""
    gap = _paired_gap(ranking, one, other)
    if not gap:
        return f"{one.title} and {other.title} have the same mean score"
    ahead, behind = (one, other) if gap > 0 else (other, one)
    return f"{ahead.title} {_lead(ranking, ahead, behind)}"


def _lead(ranking: Ranked, ahead: RankedMethod, behind: RankedMethod) -> str:
    """Words a gap. Its interval is the one of all pairs, which is left out where it would contradict the verdict."""
    interval = ranking.interval(ahead, behind)
    uncertainty = interval.half_width if interval else 0.0
    lead = (
        f"leads {behind.title} by {_amount(ranking, _paired_gap(ranking, ahead, behind), uncertainty)} {_unit(ranking)}"
    )
    if not interval or (ranking.leaders == [ahead] and not interval.excludes_zero):
        return lead
    low, high = (_amount(ranking, end, uncertainty) for end in (interval.low, interval.high))
    return f"{lead}, with a {CONFIDENCE:.0%} confidence interval of {low} to {high}"


def _paired_gap(ranking: Ranked, one: RankedMethod, other: RankedMethod) -> float:
    return ranking.series.metric.sign * fmean(seed_gaps(one.scores, other.scores))


def _amount(ranking: Ranked, value: float, uncertainty: float) -> str:
    """Writes a gap with the digits that its uncertainty supports, but never rounds it to nothing."""
    is_share = ranking.series.metric.share
    scale = 100 if is_share else 1
    if not uncertainty or not value:
        return f"{scale * value:.1f}" if is_share else f"{value:.4g}"
    decimals = supported_decimals(scale * uncertainty)
    if not round(scale * value, decimals):
        return f"{float(f'{scale * value:.1g}'):g}"
    return with_decimals(scale * value, decimals)


def _unit(ranking: Ranked) -> str:
    return "points" if ranking.series.metric.share else f"in {ranking.series.label}"


def _seeds_needed(ranking: Ranked) -> list[str]:
    best, *others = ranking.leaders
    unpaired = [each for each in others if not ranking.interval(best, each)]
    in_doubt = [each for each in others if each not in unpaired and not ranking.are_equivalent(best, each)]
    counts = {each.title: ranking.more_seeds(each) for each in in_doubt}
    needed = sorted((count, name) for name, count in counts.items() if count)
    sentences = []
    if needed:
        (count, name), *rest = needed
        parts = [f"about {count} more {'seeds' if count > 1 else 'seed'} would separate {best.title} from {name}"]
        sentences.append(f"If the gaps hold, {listed(parts + [f'{count} from {name}' for count, name in rest])}.")
    if too_close := [name for name, count in counts.items() if count is None]:
        sentences.append(
            f"At the measured gap, even {MAX_SEEDS:,} seeds would not separate {best.title} from {listed(too_close)}."
        )
    if unpaired:
        sentences.append(
            f"{best.title} shares fewer than three seeds with {listed([each.title for each in unpaired])}."
        )
    return sentences


def _speed(ranking: Ranked) -> list[str]:
    """Names the method that reaches the target soonest, where the final scores alone would not point to it.

    The methods are ranked after equal rounds, and one that shortens its rounds is made to win on time instead.
    """
    contenders = ranking.contenders
    if ranking.confounders or ranking.is_one_method or not all(each.is_timed for each in contenders):
        return []
    if ranking.target is None:
        return _unequal_times(contenders)
    times = {each: each.mean_target_s for each in contenders}
    timed = sorted(((time_s, each) for each, time_s in times.items() if time_s is not None), key=itemgetter(0))
    ahead = ranking.leaders if ranking.has_intervals else contenders[:1]
    if not timed or timed[0][1].experiment.guesses or ahead == [timed[0][1]]:
        return []
    (first_s, first), *later = timed
    sentence = f"{first.title} reaches {number(ranking.target)} soonest, in {format_duration(first_s)}"
    if later:
        sentence += f" against {format_duration(later[0][0])} for {later[0][1].title}"
    rivals = [each for each in contenders if each is not first and each.target_times]  # also on only some seeds
    leads = [paired_interval(other.target_times, first.target_times, ranking.comparisons) for other in rivals]
    is_shown = ranking.has_intervals and all(lead and lead.low > 0 for lead in leads)
    return [f"{sentence}." if is_shown else f"{sentence}, but that may be chance."]


def _unequal_times(contenders: list[RankedMethod]) -> list[str]:
    """Says so if the runs of another method that learnt took under half as long as the best one's."""
    best = contenders[0]
    learnt = [each for each in contenders if not each.experiment.guesses]
    times = {each: time_s.mean for each in learnt if (time_s := each.experiment.overall["time_s"])}
    if best not in times:
        return []
    quickest = min(times, key=times.__getitem__)
    if times[quickest] >= times[best] / 2:
        return []
    return [
        f"A run of {quickest.title} took {format_duration(times[quickest])}, and one of {best.title} took "
        f"{format_duration(times[best])}: give a target to compare their times to one score."
    ]
