"""Write small LIF and ND2 files, for which no package has a writer."""

import struct
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

LIF_AXES = {"X": 1, "Y": 2, "Z": 3, "T": 4, "W": 5, "M": 10}
WINDOWS_EPOCH = 116_444_736_000_000_000  # 1970, in the tenths of a microsecond in which LIF counts from 1601


def lif_image(pixels, axes, name="Image", size=0.25, stamps=(), padding=0):
    """Return an image's XML element and bytes. Colour (S) is stored as BGR, and each row may end in padding."""
    shape = dict(zip(axes, pixels.shape, strict=True))
    spare = [(0, padding if code == "X" else 0) for code in axes]
    stored = np.ascontiguousarray(np.pad(pixels[..., ::-1] if "S" in axes else pixels, spare))
    strides = dict(zip(axes, stored.strides, strict=True))
    element = Element("Element", Name=name)
    image = SubElement(SubElement(element, "Data"), "Image")
    description = SubElement(image, "ImageDescription")
    channels = SubElement(description, "Channels")
    for channel, sample in np.ndindex(shape.get("C", 1), shape.get("S", 1)):
        stated = {
            "DataType": 0,
            "ChannelTag": 3 - sample if "S" in axes else 0,
            "Resolution": 8 * pixels.itemsize,
            "LUTName": ("Gray", "Green", "Red")[channel],
            "BytesInc": channel * strides.get("C", 0) + sample * strides.get("S", 0),
        }
        stated |= dict.fromkeys(["NameOfMeasuredQuantity", "Unit"], "")
        stated |= dict.fromkeys(["Min", "Max", "IsLUTInverted", "BitInc"], 0)
        SubElement(channels, "ChannelDescription", {key: str(value) for key, value in stated.items()})
    dimensions = SubElement(description, "Dimensions")
    for code in LIF_AXES.keys() & shape.keys():
        step, unit = (0.5, "s") if code == "T" else (size * 1e-6, "m")
        stated = {"DimID": LIF_AXES[code], "NumberOfElements": shape[code], "Length": step * (shape[code] - 1)}
        stated |= {"Origin": 0, "Unit": unit, "BitInc": 0, "BytesInc": strides[code]}
        SubElement(dimensions, "DimensionDescription", {key: str(value) for key, value in stated.items()})
    if len(stamps):
        SubElement(image, "TimeStampList").text = " ".join(f"{WINDOWS_EPOCH + round(s * 1e7):x}" for s in stamps)
    return element, stored.tobytes()


def write_lif(path, *images):
    root = Element("LMSDataContainerHeader", Version="2")
    children = SubElement(SubElement(root, "Element", Name="Project"), "Children")
    blocks = b""
    for number, (element, data) in enumerate(images):
        block = f"MemBlock_{number}"
        SubElement(element, "Memory", Size=str(len(data)), MemoryBlockID=block)
        children.append(element)
        blocks += struct.pack("<IIBQBI", 0x70, 0, 0x2A, len(data), 0x2A, len(block)) + block.encode("utf-16-le") + data
    text = tostring(root, encoding="unicode")
    path.write_bytes(struct.pack("<IIBI", 0x70, 2 * len(text) + 5, 0x2A, len(text)) + text.encode("utf-16-le") + blocks)
    return path


def nd2_value(name, value):
    """One entry of ND2's binary metadata."""
    title = (name + "\0").encode("utf-16-le")
    if isinstance(value, dict):
        body = b"".join(nd2_value(key, item) for key, item in value.items())
        sizes = struct.pack("<IQ", len(value), 2 + len(title) + 12 + len(body))
        return bytes([11, len(name) + 1]) + title + sizes + body + bytes(8 * len(value))
    if isinstance(value, str):
        return bytes([8, len(name) + 1]) + title + (value + "\0").encode("utf-16-le")
    kind, code = {bool: (1, "?"), int: (3, "<I"), float: (6, "<d")}[type(value)]
    return bytes([kind, len(name) + 1]) + title + struct.pack(code, value)


def write_nd2(path, pixels, times_s, recorded=None):
    """Write (times, positions, planes, height, width, channels) pixels of 0.25 µm, with each frame's time."""
    times, positions, planes, height, width, channels = pixels.shape
    frames = pixels.reshape(-1, height, width, channels)[:recorded]
    points = {f"i{number:010}": {"dPosX": float(number)} for number in range(positions)}
    depth_loop = {"eType": 4, "uLoopPars": {"uiCount": planes, "dZStep": 2.0}}
    position_loop = {"eType": 2, "uLoopPars": {"Points": points}, "ppNextLevelEx": {"i0000000000": depth_loop}}
    period = {"uiCount": times, "dStart": 0.0, "dPeriod": 500.0, "dDuration": 0.0}
    time_loop = {"eType": 1, "uLoopPars": period, "ppNextLevelEx": {"i0000000000": position_loop}}
    attributes = {"uiWidth": width, "uiHeight": height, "uiComp": channels, "uiSequenceCount": len(frames)}
    attributes |= {"uiWidthBytes": frames[0, 0].nbytes, "uiBpcInMemory": 8, "uiBpcSignificant": 8}
    probe = {"pFluorescentProbe": {"m_sName": "probe"}}
    named = {f"a{number}": {"sDescription": f"dye {number}"} | probe for number in range(channels)}
    picture = {"bCalibrated": True, "dCalibration": 0.25, "sPicturePlanes": {"uiCount": channels, "sPlaneNew": named}}
    chunks = {
        b"ImageAttributesLV!": nd2_value("SLxImageAttributes", attributes),
        b"ImageMetadataLV!": nd2_value("SLxExperiment", time_loop),
        b"ImageMetadataSeqLV|0!": nd2_value("SLxPictureMetadata", picture),
    }
    if len(times_s):
        chunks[b"CustomData|AcqTimesCache!"] = (np.array(times_s, float) * 1000).tobytes()
    chunks |= {b"ImageDataSeq|%d!" % number: bytes(8) + frame.tobytes() for number, frame in enumerate(frames)}

    def chunk(name, data, room):
        return struct.pack("<IIQ", 0x0ABECEDA, room, len(data)) + name.ljust(room, b"\0") + data

    contents = chunk(b"ND2 FILE SIGNATURE CHUNK NAME01!", b"Ver3.0".ljust(64, b"\0"), 32)
    index = b""
    for name, data in chunks.items():
        index += name + struct.pack("<QQ", len(contents), len(data))
        contents += chunk(name, data, 4072)
    index += b"ND2 CHUNK MAP SIGNATURE 0000001!" + struct.pack("<Q", len(contents))
    path.write_bytes(contents + chunk(b"ND2 FILEMAP SIGNATURE NAME 0001!", index, 32))
    return path
