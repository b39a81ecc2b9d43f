"""Writes small FHIR bulk exports."""

import base64
import json


def resource(kind, name, **elements):
    return {"resourceType": kind, "id": name, **elements}


def about(kind, name, **elements):
    return resource(kind, name, **{"subject": {"reference": "Patient/p"}, **elements})


def attachment(text, content_type="text/plain", encoding="utf-8"):
    return {"attachment": {"contentType": content_type, "data": base64.b64encode(text.encode(encoding)).decode()}}


def document(name, text="Gout.", **elements):
    usual = {
        "status": "current",
        "content": [attachment(text)],
        "context": {"encounter": [{"reference": "Encounter/e"}]},
    }
    return about("DocumentReference", name, **usual | elements)


def concept(*codes, system=""):
    return {"coding": [{"system": system, "code": code} for code in codes]}


def coded(kind, name, code, system="http://hl7.org/fhir/sid/icd-10-cm", **elements):
    return about(
        kind, name, **{"code": concept(code, system=system), "encounter": {"reference": "Encounter/e"}} | elements
    )


def write_export(folder, *resources):
    """Each resource has a file of its own, so nothing can lean on their sharing one."""
    folder.mkdir(exist_ok=True)
    for number, one in enumerate(resources):
        (folder / f"{number:02}.ndjson").write_text(json.dumps(one) + "\n")
    return folder
