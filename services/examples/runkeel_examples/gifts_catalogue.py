"""What two invented vendors sell."""

from typing import Literal

from pydantic import BaseModel

Region = Literal["US", "EU", "UK"]


class Gift(BaseModel):
    """An item in a vendor's catalogue."""

    id: str
    title: str
    price_usd: int
    tags: list[str]
    regions: list[Region]
    link: str


def catalogue(vendor: str, rows: list[tuple[str, str, int, str, str]]) -> list[Gift]:
    """Return a vendor's gifts, from rows of id, title, price, tags and regions."""
    return [
        Gift.model_validate(
            {
                "id": gift_id,
                "title": title,
                "price_usd": price,
                "tags": tags.split(),
                "regions": regions.split(),
                "link": f"https://{vendor}/gifts/{gift_id}",
            }
        )
        for gift_id, title, price, tags, regions in rows
    ]


SHOP = catalogue(
    "shop.example.com",
    [
        ("S-1", "Pour-over coffee set", 38, "coffee birthday housewarming", "US EU UK"),
        ("S-2", "Insulated trail flask", 27, "hiking coffee tea farewell", "US EU UK"),
        ("S-3", "Coffee liqueur", 32, "coffee alcohol birthday", "EU UK"),
        ("S-4", "Espresso machine", 240, "coffee wedding housewarming", "US EU"),
        ("S-5", "Merino walking socks", 19, "hiking wool birthday", "US EU UK"),
        ("S-6", "Clip-on reading light", 16, "books birthday farewell", "US EU UK"),
        ("S-7", "Windowsill herb garden", 29, "cooking gardening housewarming", "US EU"),
        ("S-8", "Loose-leaf tea sampler", 22, "tea birthday farewell", "US EU UK"),
        ("S-9", "Pocket poetry anthology", 14, "books hiking farewell", "US EU UK"),
    ],
)

PARTNER = catalogue(
    "partner.example.com",
    [
        ("P-1", "Camping coffee press", 44, "coffee hiking birthday", "US EU UK"),
        ("P-2", "National parks atlas", 35, "hiking books birthday", "US"),
        ("P-3", "Three single-origin roasts", 30, "coffee farewell", "US EU"),
        ("P-4", "Carbon trekking poles", 95, "hiking birthday", "US EU UK"),
        ("P-5", "Spice library", 41, "cooking housewarming wedding", "US EU UK"),
        ("P-6", "Leather bookmark set", 18, "books leather farewell", "EU UK"),
        ("P-7", "Cast-iron teapot", 48, "tea cooking housewarming", "US EU UK"),
    ],
)


def search(gifts: list[Gift], interests: list[str], budget_usd: float) -> list[Gift]:
    """Return the gifts within the budget that are tagged with any of the interests."""
    wanted = words(interests)
    return [gift for gift in gifts if gift.price_usd <= budget_usd and wanted & set(gift.tags)]


def words(phrases: list[str]) -> set[str]:
    """Return the distinct words of the phrases, in lower case."""
    return {word for phrase in phrases for word in phrase.lower().split()}
