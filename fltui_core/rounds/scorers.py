"""Has a round's models scored on the devices, by sending each one its request and collecting the answers."""

from flwr.app import ArrayRecord, ConfigRecord

from fltui_core.device.scoring.task import Statistics
from fltui_core.engines.grid import EngineGrid
from fltui_core.evaluation.on_devices import DeviceStatistics
from fltui_core.evaluation.run_models import RunModels
from fltui_core.planning.plan import Plan
from fltui_core.remote.tasks import Observer, TaskOutcome
from fltui_core.rounds.round_scores import RoundScores


class DeviceScorer:
    """Takes the place of `ServerScorer` where the data stays on the devices."""

    def __init__(self, plan: Plan, models: RunModels, grid: EngineGrid, observer: Observer) -> None:
        self._plan = plan
        self._strategy = models.strategy
        self._grid = grid
        self._observer = observer
        self._statistics = DeviceStatistics(plan.scoring, models, grid.states)

    def evaluate(self, round_: int, arrays: ArrayRecord, scores: RoundScores, may_be_last: bool) -> None:
        self._statistics.add(self._ask(round_, arrays, scores, may_be_last, with_test=True), scores)

    def validate(self, round_: int, arrays: ArrayRecord, scores: RoundScores) -> None:
        """Adds the scores on the validation data, which are all that a tuning trial has."""
        self._statistics.add_validation(self._ask(round_, arrays, scores, with_trivial=False, with_test=False), scores)

    def _ask(
        self, round_: int, arrays: ArrayRecord, scores: RoundScores, with_trivial: bool, with_test: bool
    ) -> dict[int, Statistics]:
        """Returns the well-formed replies, by client."""
        grid = self._grid
        clients = list(range(len(self._plan.clients)))
        if not with_test:
            clients = [client for client in clients if self._plan.summaries[client].get("validations")]
        grid.show(round_, clients)
        sent = grid.push_messages(
            self._statistics.request(
                message, arrays, self._tests_of(message.metadata.dst_node_id), with_trivial, with_test
            )
            for message in self._strategy.configure_evaluate(round_, arrays, ConfigRecord(), grid)
        )
        outcomes = [grid.next_outcome() for _ in sent]
        scores.tasks = sorted(filter(None, outcomes), key=lambda outcome: outcome.task.client)
        replies = {}
        for outcome in scores.tasks:
            reply = self._reply_of(outcome, with_test)
            if reply:
                replies[outcome.task.client] = reply
        return replies

    def add_details(self, arrays: ArrayRecord, scores: RoundScores, is_last: bool) -> None:
        self._statistics.add_details(scores, is_last)

    def _tests_of(self, client: int) -> int:
        return self._plan.summaries[client]["tests"]

    def _reply_of(self, outcome: TaskOutcome, with_test: bool) -> Statistics | None:
        """Returns the statistics that a device sent. If they are missing or malformed, it warns and returns None."""
        reply = outcome.reply.load() if outcome.reply else None
        outcome.reply = None
        if reply and self._statistics.is_well_formed(reply, self._tests_of(outcome.task.client), with_test):
            return reply
        device = self._plan.clients[outcome.task.client].device
        reason = outcome.error or "its scores are malformed"
        self._observer.event("warning", f"The score leaves out {device}: {reason}", device)
        return None
