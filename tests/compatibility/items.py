"""One item of the public surface, and how a change to it can break a program."""

from dataclasses import dataclass, field


@dataclass
class Item:
    """A public name, flag, field or the like, with the items that it holds as `parts`."""

    name: str
    about: str = ""
    types: list[str] = field(default_factory=list)  # The alternatives of a union.
    required: bool = False
    default: str | None = None
    fixed: str = ""  # Whatever else may never change.
    given: bool = True  # Whether users supply it. If not, they read it.
    parts: list["Item"] = field(default_factory=list)


def flatten(items: list[Item], above: str = "") -> dict[str, dict]:
    """Return what is promised of each item and of its parts, by a path such as `a > b`."""
    flat = {}
    for item in items:
        path = f"{above} > {item.name}" if above else item.name
        names = ("types", "required", "default", "fixed")
        flat[path] = {name: value for name in names if (value := getattr(item, name))}
        flat[path] |= {} if item.given else {"read": True}
        flat |= flatten(item.parts, path)
    return flat


def breakages(old: dict[str, dict], new: dict[str, dict]) -> list[str]:
    """Return each difference between two flattened surfaces that could break a program."""
    found = [f"{path}: {why}" for path in old if (why := _breakage(old[path], new.get(path)))]
    for path in new.keys() - old.keys():
        demanded = new[path].get("required") and not new[path].get("read")
        if demanded and path.rpartition(" > ")[0] in old:
            found.append(f"{path}: is new, and required")
    return found


def _breakage(old: dict, new: dict | None) -> str | None:
    if new is None:
        return "is gone"
    was, now = set(old.get("types", ())), set(new.get("types", ()))
    if old.get("read"):
        # Consumers tolerate new values in a closed set, such as verdicts, and no new types.
        if old.get("required") and not new.get("required"):
            return "may now be missing"
        if any(not each.startswith('"') for each in now - was):
            return f"may now be {' | '.join(sorted(now - was))}"
    elif new.get("required") and not old.get("required"):
        return "is now required"
    elif was - now and "Any" not in now:
        return f"no longer takes {' | '.join(sorted(was - now))}"
    for name in ("default", "fixed"):
        if name in old and old[name] != new.get(name):
            return f"was {old[name]}, and is {new.get(name)}"
    return None
