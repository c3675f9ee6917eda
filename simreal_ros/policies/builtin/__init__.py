"""Policies that go by a bare name: ``pick_up.py`` here, with the class ``PickUp``, is ``--policy pick_up``.

A class may state a ``revision``, to be raised whenever its actions change. Its digest then uses that
number, not its source, so panels and trials resume after an upgrade that did not change it.
"""

import pkgutil

BUILT_IN = tuple(module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_"))
