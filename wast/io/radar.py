"""What weather services' radar composites mean: KNMI, ODIM, FMI and MeteoSwiss."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from typing import Any

import numpy as np

from wast.io.stored import Index, Stored

GroupAttributes = Callable[[str], dict[str, Any]]

_ODIM_UNITS = {"DBZH": "dBZ", "DBZV": "dBZ", "TH": "dBZ", "RATE": "mm/h", "ACRR": "mm"}
_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")


@dataclass(frozen=True)
class Product:
    """The meaning of a radar picture's bytes, with CF attributes."""

    variable: str
    attributes: dict[str, Any]
    time: np.datetime64


def picture_product(head: bytes) -> Product | None:
    """Recognise FMI's PGM and MeteoSwiss's GIF by the comments in their first bytes."""
    if head.startswith(b"P5") and (found := re.search(rb"# obstime (\d{12})", head)):
        if not re.search(rb"# param \w*Reflectivity", head):
            return None
        packing = {"units": "dBZ", "scale_factor": 0.5, "add_offset": -32, "_FillValue": 255}
        return Product("reflectivity", packing, _time(found[1].decode(), "%Y%m%d%H%M"))
    swiss = head.startswith(b"GIF") and b"meteoswiss" in head.lower()
    if swiss and (found := re.search(rb"PRDT=[A-Z]{3}(\d{9})", head)):
        # The palette index is a class on a logarithmic scale that the file does not give.
        packing = {"units": "class", "_FillValue": 255}
        return Product("rainfall", packing, _time(found[1].decode(), "%y%j%H%M"))
    return None


def knmi(arrays: list[Stored], group: GroupAttributes) -> list[Stored] | None:
    """The images of a KNMI file in their units, with its time; None for any other file."""
    images = []
    for array in arrays:
        if not re.fullmatch(r"image\d+/image_data", array.name):
            continue
        image = array.name.partition("/")[0]
        calibration = group(f"{image}/calibration")
        formula = str(calibration.get("calibration_formulas")).replace(" ", "")
        if not (found := re.fullmatch(r"GEO=([-\d.]+)\*PV\+?([-\d.]+)?", formula)):
            continue
        parameter = str(group(image).get("image_geo_parameter", ""))
        quantity, _, units = parameter.rstrip("]").partition("_[")
        attributes = {
            "scale_factor": float(found[1]),
            "add_offset": float(found[2] or 0),
            "_FillValue": calibration.get("calibration_missing_data", ()),
            "missing_value": calibration.get("calibration_out_of_image", ()),
            "units": units.lower().replace("dbz", "dBZ"),
            "long_name": quantity.lower().replace("_", " "),
        }
        images.append(replace(array, dimensions=("y", "x"), attributes=attributes))
    if not images:
        return None
    stamp = str(group("overview").get("product_datetime_end"))
    # Not strptime's %b, which follows the user's language.
    if found := re.match(rf"(\d+)-({'|'.join(_MONTHS)})-(\d+;\d+:\d+:\d+)", stamp.upper()):
        text = f"{found[1]}-{_MONTHS.index(found[2]) + 1}-{found[3]}"
        images.append(Stored.of("time", np.array(_time(text, "%d-%m-%Y;%H:%M:%S"))))
    return images


def odim(arrays: list[Stored], group: GroupAttributes) -> list[Stored] | None:
    """The quantities of an ODIM file in their units, with its time; None for any other file."""
    fields: dict[str, Stored] = {}
    for array in arrays:
        if not (found := re.fullmatch(r"(dataset\d+)/data\d+/data", array.name)):
            continue
        what = group(f"{found[1]}/what") | group(array.name.removesuffix("data") + "what")
        if "quantity" not in what:
            continue
        quantity = str(what["quantity"])
        attributes = {
            "scale_factor": what.get("gain", 1),
            "add_offset": what.get("offset", 0),
            "_FillValue": what.get("nodata", ()),
            "units": _ODIM_UNITS.get(quantity, ""),
        }
        name = f"{found[1]}/{quantity}" if quantity in fields else quantity
        fields[name] = replace(array, name=name, dimensions=("y", "x"), attributes=attributes)
        # "undetect" marks where the radar looked and saw nothing. It can be any number, such as
        # -8888000, so it becomes no rain, or the weakest echo that the usual packing holds.
        nothing = {"mm": 0, "mm/h": 0, "dBZ": -32 if array.dtype.kind == "f" else None}
        value = nothing.get(attributes["units"])
        if value is not None and what.get("undetect") not in (None, what.get("nodata")):
            stored = (value - attributes["add_offset"]) / attributes["scale_factor"]
            load = partial(_load_replacing, array.load, what["undetect"], stored)
            fields[name] = replace(fields[name], load=load)
    if not fields:
        return None
    if len(fields) > 1:
        fields.pop("QIND", None)  # The quality of the other field.
    what = group("what")
    if re.fullmatch(r"\d{14}", stamp := f"{what.get('date')}{what.get('time')}"):
        fields["time"] = Stored.of("time", np.array(_time(stamp, "%Y%m%d%H%M%S")))
    return list(fields.values())


def _load_replacing(load: Callable, old: float, new: float, index: Index) -> np.ndarray:
    values = load(index)
    return np.where(values == old, np.float64(new), values)


def _time(text: str, layout: str) -> np.datetime64:
    return np.datetime64(datetime.strptime(text, layout), "s")
