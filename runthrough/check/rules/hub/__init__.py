"""The rules that compare a page with its models' files. They run only with `--ask-hub`."""

from runthrough.check.rules.hub import (  # noqa: F401
    context_too_long,
    mismatched_draft,
    missing_model,
    missing_model_file,
    missing_mtp_layer,
    missing_revision,
    wrong_draft_method,
    wrong_parallel_size,
)
