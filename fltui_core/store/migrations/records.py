"""Supplies what the record of a run lacks, because the release that stored it did not record that yet."""

from typing import Any

from fltui_core.store.scoring import Scoring

# What a run did about the keys that its stored scenario lacks. The scenario itself stays as stored, to be run again.
IMPLIED_SETTINGS = {"data.validation": 0.0}


def upgraded_record(stored: dict[str, Any]) -> dict[str, Any]:
    """Returns the rows of a run's `meta` with every key of the current format.

    The keys decide, and not the format's number, since a resume raises the number and leaves the record as it was.
    """
    record = _absent_keys(stored["scenario"]) | stored
    record["scoring"] = scoring_of(stored)
    record["waits_for_scoring"] = not stored.get("asynchronous")  # Reports take every run of format 1 to have waited.
    record["calibration_samples"] = _calibration_samples(record)
    record["smallest_model_kind"] = _smallest_model_kind(record["sweep_values"] or {})
    return record


def scoring_of(stored: dict[str, Any]) -> dict[str, Any]:
    """Returns the `scoring` of a record or a plan. Format 1 had only classifiers, and stored none."""
    if stored.get("scoring"):
        return dict(stored["scoring"])
    if stored["scenario"]["algorithm"]["name"] == "fedproto":
        return Scoring(metrics=Scoring.metrics[:1], personal=True, global_model=False).to_document()
    return Scoring().to_document()


def _absent_keys(scenario: dict[str, Any]) -> dict[str, Any]:
    algorithm = scenario["algorithm"]
    return {
        "asynchronous": "buffer" in algorithm,
        "keeps_model": algorithm["name"] not in ("fedproto", "flower-app"),
        "one_model": False,
        "sizes": [],
        "pool": [],
        "warnings": [],
        "fingerprint": {},
        "code": None,
        "budgets": {},
        "pooled_clients": None,
        "privacy": {},
        "frozen_bytes": 0,
        "server_data": None,
        "samples": {},
        "tuning": None,
        "is_trial": False,
        "training": None,
        "training_from": None,
    }


def _calibration_samples(record: dict[str, Any]) -> int | None:
    """Where the server's data is not recorded, the algorithm's setting is the best that is known."""
    setting = record["scenario"]["algorithm"].get("calibration_samples", 0)
    count: int | None = record["server_data"]["calibration"] if record["server_data"] else setting
    return count


def _smallest_model_kind(sweep_values: dict[str, Any]) -> str | None:
    """Format 1 had only narrow baselines, and did not name their kind."""
    if "baseline" not in sweep_values:
        return None
    return str(sweep_values.get("kind", "width"))
