"""What a column's name says about its purpose."""

import re

# These are spelled as `simplified` spells them, the likeliest first.
LABEL = ("label", "class", "classname", "target", "labels")
PERHAPS_LABEL = ("category", "species", "y")
OUTCOME = (
    *("target", "survived", "outcome", "diagnosis", "dx", "species", "variety", "classlabel"),
    *("classid", "labelid", "labelname", "classes", "churn", "churned", "exited", "attrition"),
    *("isfraud", "fraud", "loanstatus", "deathevent", "transported", "quality", "tags"),
)
"""Names that often mark what is to be predicted, though they may also be those of features."""
VALUE = ("target", "y", "label")
PERHAPS_VALUE = ("saleprice", "price", "medianhousevalue", "medv", "charges", "salary", "mpg")
PATH = ("path", "filepath", "imagepath", "filename", "file", "image", "imagename", "img", "fname")
PLAIN_ID = ("id", "imageid", "fileid", "name", "index", "unnamed0", "")
SPLIT = ("split", "subset", "set", "partition")

_ENTITY = (
    "patient|subject|subj|participant|person|individual|passenger|customer|cust|client|user|member"
    "|student|employee|emp|respondent|account|order|invoice|transaction|record|sample|specimen|case"
    "|visit|session|encounter|study|item|product|store|house|loan|image|img|file|row|line|serial"
    "|kunden|patienten|probanden|artikel|auftrags|rechnungs|personal|fall|proben|lfd"
)
_ROW_NUMBER = re.compile(
    r"(unnamed\d+|index|idx|level0|indexlevel\d+|row|rows|rownames?|rowindex|no|nr|obs|"
    r"(s|sl|sr)no|serial|编号|序号|番号)"
)
_NUMBERED_ENTITY = re.compile(rf"({_ENTITY})(code)?(id|no|nr|nbr|num|number|nummer|key|index|idx)")
_PERSON = ("patient", "subject", "participant", "individual", "customer", "user", "respondent")
_ID_WORDS = {"id", "uuid", "guid", "uid", "mrn", "ssn", "barcode", "isbn"}
_POSTCODE = re.compile(
    r"(.* )?(zip( ?code)?|post(al)? ?code|pin ?code|plz|postleitzahl|code postal|cep|fips)"
)
_DATE_WORDS = {"date", "datum", "dob", "birthdate", "fecha", "yyyymmdd"}
_MEASURE_WORDS = {
    *("age", "year", "years", "yr", "month", "week", "day", "days", "hour", "minute", "second"),
    *("time", "timestamp", "date", "epoch", "step", "period", "t", "x", "dose", "depth", "level"),
    *("size", "length", "width", "height", "weight", "distance", "temperature", "temp", "speed"),
    *("price", "amount", "income", "population", "revenue", "budget", "volume", "score", "area"),
    *("wavelength", "frequency", "angle", "experience", "duration", "quantity", "value"),
}
_TOTAL_WORDS = {"total", "totals", "sum", "summe", "gesamt", "合計", "合计"}


def simplified(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def words_of(name: str) -> list[str]:
    """The words of `PatientID`, `patient_id` or `Patient id`, in lower case."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return re.findall(r"[^\W\d_]+", spaced.casefold())


def names_row_numbers(name: str) -> bool:
    return not simplified(name) or _ROW_NUMBER.fullmatch(simplified(name)) is not None


def names_ids(name: str) -> bool:
    """Whether a name is like `id`, `PatientID` or `Sample No.`, and unlike `acid` or `uv_index`."""
    words = words_of(name)
    if words and (words[0] in _ID_WORDS or words[-1] in _ID_WORDS):
        return words[0] not in ("has", "is", "num", "n")
    return _NUMBERED_ENTITY.fullmatch(simplified(name)) is not None


def names_people(name: str) -> bool:
    """Whether a name is like `patient`, which may hold ids, or else 0 and 1 for a condition."""
    return simplified(name) in _PERSON


def mentions_people(name: str) -> bool:
    return any(person in simplified(name) for person in _PERSON)


def names_postcodes(name: str) -> bool:
    return _POSTCODE.fullmatch(" ".join(words_of(name))) is not None


def names_dates(name: str) -> bool:
    return not _DATE_WORDS.isdisjoint(words_of(name))


def names_a_measure(name: str) -> bool:
    return not _MEASURE_WORDS.isdisjoint(words_of(name))


def names_a_total(name: str) -> bool:
    return not _TOTAL_WORDS.isdisjoint(words_of(name))
