"""Prints workflow/schemas/config.schema.json."""

import json

from ternary_gemv.config.schema import Config

print(json.dumps(Config.model_json_schema(), indent=2))
