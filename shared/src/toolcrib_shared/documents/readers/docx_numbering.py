"""Makes docx list numbers continue as they do in Word.

Word keeps one counter for all list instances of an abstract definition, and restarts it at an
instance with a start override. anydoc keeps one counter for each instance.
"""

from lxml import etree

from ..package import Element, create_element, get_attribute


def _get_value(element: Element, path: str) -> str:
    return get_attribute(element.find(path), "val")


def join_list_instances(body: Element, numbering: Element, styles: Element) -> None:
    """Point each numbered paragraph at the instance whose count it continues."""
    instances = {get_attribute(num, "numId"): num for num in numbering.iterchildren("{*}num")}
    style_instances = {
        get_attribute(style, "styleId"): _get_value(style, "{*}pPr/{*}numPr/{*}numId")
        for style in styles.iterchildren("{*}style")
    }
    current_ids: dict[str, str] = {}
    joined_ids: set[str] = set()
    for properties in list(body.iterfind(".//{*}p/{*}pPr")) if instances else ():
        instance_id = _get_value(properties, "{*}numPr/{*}numId")
        instance_id = instance_id or style_instances.get(_get_value(properties, "{*}pStyle"), "")
        instance = instances.get(instance_id)
        if instance is None or instance.find("{*}lvlOverride/{*}lvl") is not None:
            continue  # An instance with its own level formats cannot be replaced.
        definition_id = _get_value(instance, "{*}abstractNumId")
        if instance_id not in joined_ids and instance.find(".//{*}startOverride") is not None:
            if _get_value(properties, "{*}numPr/{*}ilvl") not in ("", "0"):
                continue  # Only a sublist restarts.
            current_ids[definition_id] = instance_id
        joined_ids.add(instance_id)
        if (current_id := current_ids.setdefault(definition_id, instance_id)) != instance_id:
            _set_instance(properties, current_id)


def _set_instance(properties: Element, instance_id: str) -> None:
    element = properties
    for name in ("numPr", "numId"):
        if element.find(f"{{*}}{name}") is None:
            element.append(create_element(properties, name))
        element = element.find(f"{{*}}{name}")
    element.set(etree.QName(etree.QName(properties).namespace, "val"), instance_id)
