"""Gives each parameter one role: from an override, else from a safe rule, else it stays raw."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from generator.library import Library, Override
from generator.model import Declaration, Function, Header, Parameter
from generator.roles.overrides import Overrides, roles_for, signature
from generator.roles.role import IMPLIED, Role, names_in
from generator.roles.rules import Rules, is_size
from generator.roles.suggestions import suggest
from generator.scope import Scope

__all__ = ["Plan", "Planner", "Role", "signature"]


@dataclass(frozen=True)
class Plan:
    """How one function is called. The fields after ``roles`` are those of an override."""

    function: Function
    roles: Mapping[str, Role]
    """By parameter name, in C's order."""
    false_on: str | None = None
    answers: tuple[str, ...] = ()
    fails_if_negative: bool = False
    log: str | None = None
    releases: str | None = None
    pages: tuple[str, ...] = ()
    succeeds_on: str | None = None
    suggestions: Mapping[str, str] = field(default_factory=dict)
    """For each parameter that is raw for want of an override, its likeliest role in TOML."""
    outdated: tuple[str, ...] = ()
    """The signatures that its overrides were written for, if none of them applies."""
    by_rule: tuple[str, ...] = ()
    """The pointers whose role no override gave."""


class Planner:
    def __init__(
        self, header: Header, library: Library, scope: Scope, comment: Callable[[Declaration], str]
    ) -> None:
        self.overrides = Overrides(library)
        self._scope, self._comment = scope, comment
        self._has_device_pointers = library.pointers == "device"
        self._functions = {function.name: function for function in header.functions}
        members = (member for enum in header.enums for member in enum.members)
        self._values = {each.name for each in (*header.constants, *members)}

    def plan(self, function: Function, comment: str) -> Plan:
        free = {parameter.name: parameter for parameter in function.parameters}
        order = list(free)
        roles: dict[str, Role] = {}

        def is_known(name: str) -> bool:
            return name in order or name in self._functions or name in self._values

        def settle(name: str, role: Role) -> None:
            roles[name] = role
            for each in (name, *role.implies):
                roles.setdefault(each, IMPLIED)
                free.pop(each, None)

        overrides = self.overrides.of(function)
        written = {
            name: role
            for override, its_roles in overrides
            for name, role in roles_for(function, override, its_roles).items()
            if all(map(is_known, role.mentions)) and set(role.parameters) <= set(order)
        }
        for name, role in written.items():
            settle(name, role)
        by_rule = tuple(name for name, each in free.items() if self._scope.item(each.type))
        rules = Rules(
            function,
            comment,
            self._scope,
            self._functions,
            self._comment,
            self._has_device_pointers,
        )
        for parameter in function.parameters:
            if parameter.name in free and (paired := rules.pair(parameter, free)):
                settle(parameter.name, paired)
        unsettled = self._apply_single_rules(rules, free, roles)

        def setting(key: str) -> Override:
            return next((it for it, _ in reversed(overrides) if getattr(it, key)), Override(""))

        is_current = self.overrides.by_signature(function)

        log, releases = setting("log").log, setting("releases").releases
        return Plan(
            function,
            {name: roles[name] for name in order},
            false_on=setting("false_on").false_on,
            answers=setting("answers").answers,
            fails_if_negative=setting("fails_if_negative").fails_if_negative,
            log=log if all(map(is_known, names_in(log))) else None,
            releases=releases if releases in order else None,
            pages=setting("pages").pages,
            succeeds_on=setting("succeeds_on").succeeds_on,
            suggestions=unsettled,
            outdated=() if is_current else self.overrides.written_for(function.name),
            by_rule=by_rule,
        )

    def _apply_single_rules(
        self, rules: Rules, free: Mapping[str, Parameter], roles: dict[str, Role]
    ) -> dict[str, str]:
        """Fills ``roles`` in, and returns the suggestions for those that stay raw."""
        roles.update({name: rules.single(parameter, free) for name, parameter in free.items()})
        raw = [parameter for name, parameter in free.items() if roles[name].kind == "raw"]
        for parameter in raw:
            # The library may read such a count as the array's capacity.
            count = rules.count_beside(parameter, free)
            for other in free.values():
                if roles[other.name].kind == "out" and (other is count or is_size(other)):
                    reason = f"it may be the length of {parameter.name}"
                    roles[other.name] = Role("raw", reason=reason)
        return {parameter.name: suggest(rules, parameter, free) for parameter in raw}
