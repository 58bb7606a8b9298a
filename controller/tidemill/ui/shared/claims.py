"""From an ID token's claims to a name and groups, by the rules of the API server's `--oidc-` options."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from tidemill.ui.shared.person import AUTHENTICATED, Person, Refused

_RESERVED = "system:"


@dataclass(frozen=True)
class ClaimRules:
    username_claim: str = "email"
    username_prefix: str = ""
    """Empty means the issuer and `#`, unless the claim is `email`. `-` means none."""
    groups_claim: str = "groups"
    groups_prefix: str = ""
    required: Mapping[str, str] = field(default_factory=dict)

    def person(self, claims: Mapping[str, Any]) -> Person:
        for claim, value in self.required.items():
            if claims.get(claim) != value:
                raise Refused(f"your ID token's claim {claim} is not {value}")
        name, is_email = claims.get(self.username_claim), self.username_claim == "email"
        if not (isinstance(name, str) and name and name.isprintable()):
            raise Refused(f"your ID token has no name in the claim {self.username_claim}")
        if is_email and claims.get("email_verified", True) is not True:
            raise Refused("the provider has not verified your email address")
        prefix = {"": "" if is_email else f"{claims['iss']}#", "-": ""}.get(self.username_prefix, self.username_prefix)
        if (name := prefix + name).startswith(_RESERVED):
            raise Refused(f"names that start with {_RESERVED} are Kubernetes' own")
        given = claims.get(self.groups_claim) or []
        groups = [given] if isinstance(given, str) else given
        if not (isinstance(groups, list) and all(isinstance(each, str) for each in groups)):
            raise Refused(f"your ID token's claim {self.groups_claim} is not a list of names")
        prefixed = sorted({self.groups_prefix + each for each in groups if each})
        return Person(name, (*(each for each in prefixed if not each.startswith(_RESERVED)), AUTHENTICATED))
