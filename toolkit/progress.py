"""The progress bar of every long job."""

import os
from typing import Any

from toolkit.inputs.arguments import flag


def progress_bar(total: float, description: str, progress: bool | None, **options: Any) -> Any:
    """A tqdm bar: at once for True, never for False, and for None once a second has passed.

    TOOLKIT_QUIET turns None into False. Other options go to tqdm, which is imported only here.
    """
    from tqdm import tqdm

    if progress is None:
        timing = {"disable": bool(os.environ.get("TOOLKIT_QUIET")), "delay": 1, "leave": False}
    else:
        timing = {"disable": not flag(progress, "progress")}
    return tqdm(total=total, desc=description, **(timing | options))
