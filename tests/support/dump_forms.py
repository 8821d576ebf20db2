"""Every way in which the same objects may be written down."""

import gzip
import json

import yaml

from tests.support.api_objects import as_list


def pretty(items):
    return json.dumps(as_list(items), indent=4) + "\n"


def kubectl_yaml(items):
    return yaml.safe_dump(json.loads(pretty(items)))


def typed_lists(items):
    lists = {}
    for item in items:
        typed = {"kind": f"{item['kind']}List", "apiVersion": item["apiVersion"], "metadata": {}, "items": []}
        lists.setdefault(item["kind"], typed)["items"].append(
            {k: v for k, v in item.items() if k not in ("kind", "apiVersion")}
        )
    return "".join(map(json.dumps, lists.values()))


def with_nulls_and_strangers(items):
    def padded(item):
        metadata = {"annotations": None, "labels": None, "ownerReferences": None, "deletionTimestamp": None}
        spec = {"tolerations": None, "taints": None, "volumes": None, "nodeSelector": None, "future": [1]}
        return {"status": None} | item | {"metadata": metadata | item["metadata"], "spec": spec | item.get("spec", {})}

    strangers = [
        {"apiVersion": "v1", "kind": "Secret", "type": "Opaque", "metadata": {"name": "s"}},
        {"apiVersion": "longhorn.io/v1beta2", "kind": "Node", "metadata": {"name": "n9"}},
    ]
    return pretty([*map(padded, items), *strangers])


TEXT_FORMS = {
    "json": pretty,
    "yaml": kubectl_yaml,
    "yaml with aliases": lambda items: yaml.safe_dump(as_list(items)),
    "yaml documents": lambda items: "# saved\n---\n" + yaml.safe_dump_all(items) + "---\n",
    "flow yaml": lambda items: yaml.safe_dump(as_list(items), default_flow_style=True),
    "unquoted yaml": lambda items: kubectl_yaml(items).replace("'", ""),
    "json lines": lambda items: "".join(json.dumps(item) + "\n" for item in items),
    "concatenated json": lambda items: "".join(json.dumps(item, indent=2) for item in items),
    "array": json.dumps,
    "nested lists": lambda items: pretty([as_list(items[:2]), as_list(items[2:])]),
    "typed lists": typed_lists,
    "nulls and strangers": with_nulls_and_strangers,
}
ENCODINGS = {
    "utf-8": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "gzip": lambda text: gzip.compress(text.encode()),
}
