"""The API's rules that JSON Schema cannot state. Any other refusal of a valid request fails CI."""

from typing import Any

import schemathesis
from schemathesis import Case, HookContext, Response
from schemathesis.core.failures import Failure
from schemathesis.openapi.checks import RejectedPositiveData

RULES = [
    "must be later than the sale's start",
    "must not be before 1970",
    "must not be empty",  # once its spaces are trimmed
    "key_reused",
]


@schemathesis.hook
def before_call(context: HookContext, case: Case[Any], kwargs: dict[str, Any]) -> None:
    """A guest may leave out the buyer. These requests come from the operator, who may not."""
    buying = case.operation.label == "POST /api/sales/{id}/orders"
    if buying and isinstance(case.body, dict) and case.body.get("buyer") is None:
        case.body["buyer"] = "ann"


@schemathesis.hook
def filter_failure(
    context: HookContext, failure: Failure, case: Case[Any], response: Response
) -> bool:
    refused_by_a_rule = any(rule in response.text for rule in RULES)
    return not (isinstance(failure, RejectedPositiveData) and refused_by_a_rule)
