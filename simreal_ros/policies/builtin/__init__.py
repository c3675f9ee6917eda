"""Policies that go by a bare name: ``pick_up.py`` here, with the class ``PickUp``, is ``--policy pick_up``.

A class may state a ``revision``, to be raised whenever its actions change. Panels then know it by that number
rather than by its source, and so users' panels and trials resume after an upgrade that left it alone.
"""

import pkgutil

BUILT_IN = tuple(module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_"))
