"""Reports an error in a user's own code with the user's own traceback."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from fltui_core.common.errors import FltuiError, InputError
from fltui_core.device import user_code


def user_traceback(error: BaseException) -> str:
    """The frames in the user's files, and the error. Empty if there are none."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if user_code.is_users(frame.filename)]
    lines = [*traceback.format_list(frames), *traceback.format_exception_only(error)]
    return user_code.tidied("".join(lines)).rstrip() if frames else ""


@contextmanager
def reporting_user_errors(*references: str | None) -> Iterator[None]:
    """Any failure within is taken for that of these files or packages, if any is given."""
    try:
        yield
    except FltuiError:
        raise
    except Exception as error:
        if not any(references):
            raise
        detail = user_traceback(error) or f"{type(error).__name__}: {error}"
        raise InputError(f"{' with '.join(filter(None, references))} failed on this machine:\n{detail}") from None
