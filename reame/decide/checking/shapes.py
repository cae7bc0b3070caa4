"""What a schema says of one place in an answer."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from reame.files.rows import Json


@dataclass(frozen=True)
class Shape:
    root: Json
    schemas: list[Json]
    """All that may apply there, with references and alternatives laid out."""

    @staticmethod
    def of(root: Json) -> "Shape":
        return Shape(root, []).at([root])

    @property
    def field_names(self) -> list[str]:
        return list(dict.fromkeys(name for each in self.schemas for name in each.get("properties", ())))

    @property
    def is_nullable(self) -> bool:
        """Whether null is named, as a type or as a choice."""
        types = (each.get("type", ()) for each in self.schemas)
        has_list = any("enum" in each for each in self.schemas if each.get("type") != "null")
        return self.offers(None) or any(kind == "null" or ("null" in kind and not has_list) for kind in types)

    @property
    def is_constant(self) -> bool:
        return any("const" in each or len(each.get("enum", ())) == 1 for each in self.schemas[:1])

    def offers(self, value: object) -> bool:
        return any(value in each.get("enum", ()) or each.get("const", ...) == value for each in self.schemas)

    def field(self, name: str) -> "Shape":
        return self.at(
            each.get("properties", {}).get(name, each.get("additionalProperties")) for each in self.schemas
        )

    def item(self, index: int) -> "Shape":
        return self.at([*each.get("prefixItems", [])[index:], each.get("items")][0] for each in self.schemas)

    def at(self, schemas: Iterable[object]) -> "Shape":
        found: dict[int, Json] = {}
        waiting = deque(schemas)
        while waiting:
            if isinstance(schema := waiting.popleft(), dict) and id(schema) not in found:
                found[id(schema)] = schema
                waiting += [each for word in ("anyOf", "oneOf", "allOf") for each in schema.get(word, ())]
                waiting += [self._target(schema["$ref"])] if "$ref" in schema else []
        return Shape(self.root, list(found.values()))

    def _target(self, reference: str) -> object:
        target: Any = self.root
        try:
            for step in unquote(reference).partition("#")[2].split("/")[1:]:
                name = step.replace("~1", "/").replace("~0", "~")
                target = target[int(name) if isinstance(target, list) else name]
        except (LookupError, ValueError, TypeError):
            return None
        return target
