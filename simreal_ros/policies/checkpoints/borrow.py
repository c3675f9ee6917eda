"""A script for another environment's Python: ``borrow.py MODULE FOLDERS`` runs a module of ours there.

``FOLDERS`` is JSON, and says where each borrowed package lies. Putting those folders on the path would also
offer our numpy, and all else that was built for our Python.
"""

import sys

if __name__ == "__main__":
    # Python puts a script's folder first on the path, where our files would hide libraries.
    sys.path[:] = [entry for entry in sys.path if not entry.endswith("/policies/checkpoints")]

    import json
    import runpy
    from importlib.machinery import ModuleSpec, PathFinder

    folders = json.loads(sys.argv[2])

    class Borrowed:
        def find_spec(self, name: str, path: object, target: object = None) -> "ModuleSpec | None":
            return PathFinder.find_spec(name, [folders[name]]) if name in folders else None

    sys.meta_path.insert(0, Borrowed())
    runpy.run_module(sys.argv[1], run_name="__main__")
