import datetime
import io
import re
import zipfile

import openpyxl
import pytest

from dropqueue.errors import DropqueueError
from tests.inputs.listed import pairs

ROWS = [["Owner", "Website"], ["Anna", "example.org"], ["Jörg", "https://example.net/"]]
JOBS = [("example.org", {"Owner": "Anna"}), ("https://example.net/", {"Owner": "Jörg"})]


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return book


def saved(book):
    data = io.BytesIO()
    book.save(data)
    return data.getvalue()


def with_sheet_changed(data, change):
    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(result, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name.endswith("sheet1.xml") else old.read(name))
    return result.getvalue()


@pytest.mark.parametrize("name", ["sites.xlsx", "misnamed.csv", "-"])
@pytest.mark.parametrize("rows", [ROWS, [["Our sites"], [], *([None, *row] for row in ROWS)]])
def test_a_workbook_gives_its_jobs_and_columns(read, rows, name):
    found = read(saved(workbook(Sites=rows)), name)
    assert pairs(found) == JOBS
    assert found.description == "2 jobs from column Website"


def test_numbers_and_dates_read_as_they_were_typed(read):
    rows = [["URL", "Id", "Share", "Due"], ["example.org", 12.0, 0.1 + 0.2, datetime.date(2026, 5, 1)]]
    [(_, columns, _)] = read(saved(workbook(Sites=rows)))
    assert columns == {"Id": "12", "Share": "0.3", "Due": "2026-05-01"}


def test_a_single_column_needs_no_header_and_no_addresses(read):
    assert pairs(read(saved(workbook(Jobs=[["alma"], ["a,b"]])))) == [("alma", None), ("a,b", None)]


def test_a_name_that_links_to_a_site_gives_the_link(read):
    rows = [["Owner", "Site"], ["Anna", "Library"], ["Bob", "example.net"], ["Cleo", None], ["Dan", None]]
    book = workbook(Sites=rows)
    book["Sites"]["A2"].hyperlink = "mailto:anna@example.org"
    book["Sites"]["B2"].hyperlink = "https://example.org/library"
    book["Sites"]["B3"].hyperlink = "https://stale.example.net/"
    book["Sites"]["B4"] = '=HYPERLINK("https://example.com/","Museum")'
    found = read(saved(book))
    assert pairs(found) == [
        ("https://example.org/library", {"Owner": "Anna", "Site": "Library"}),
        ("example.net", {"Owner": "Bob"}),
        ("https://example.com/", {"Owner": "Cleo"}),
    ]
    assert "skipped 1 row with no address (Sites row 5)" in found.description


def test_links_in_other_columns_stay_text(read):
    book = workbook(Sites=ROWS)
    for cell in ("A2", "A3"):
        book["Sites"][cell].hyperlink = "https://people.example.org/"
    assert pairs(read(saved(book))) == JOBS


def test_every_sheet_of_sites_is_read_and_the_others_are_named(read):
    book = workbook(Notes=[["Read me"]], North=ROWS[:2], Empty=[], South=[ROWS[0], ROWS[2]], Old=ROWS)
    book["Old"].sheet_state = "hidden"
    found = read(saved(book))
    assert pairs(found) == [
        ("example.org", {"Sheet": "North", "Owner": "Anna"}),
        ("https://example.net/", {"Sheet": "South", "Owner": "Jörg"}),
    ]
    assert found.description == (
        "2 jobs from column Website of sheets North, South; "
        "skipped 1 sheet hidden in the workbook (Old); skipped 1 sheet without such a column (Notes)"
    )


def test_an_unclear_sheet_asks_for_the_column(read):
    data = saved(workbook(Notes=[["Read me"]], Sites=[["Live", "Test"], ["example.org", "example.net"]]))
    with pytest.raises(DropqueueError, match=r"sheet Sites: several columns .* --column"):
        read(data)
    assert pairs(read(data, column="Test")) == [("example.net", {"Live": "example.org"})]
    with pytest.raises(DropqueueError, match="there is no column Prod"):
        read(data, column="Prod")


def test_a_sheet_that_understates_its_size_loses_no_row(read):
    data = saved(workbook(Sites=ROWS))
    assert pairs(read(with_sheet_changed(data, lambda xml: xml.replace(b"A1:B3", b"A1:A1")))) == JOBS


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda xml: xml + b" " * 30_000_000, "too much to read"),
        (lambda xml: xml[:-200], "damaged"),
        (lambda xml: re.sub(rb'<row r="3"', b'<row r="999999999999"', xml), "at most 1,048,576 rows"),
    ],
)
def test_bombs_and_damaged_workbooks_are_refused(read, change, message):
    with pytest.raises(DropqueueError, match=message):
        read(with_sheet_changed(saved(workbook(Sites=ROWS)), change))


def test_other_zip_files_and_half_a_workbook_are_refused(read):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        archive.writestr("content.xml", "<office/>")
    with pytest.raises(DropqueueError, match="not a workbook"):
        read(data.getvalue(), "sites.ods")
    with pytest.raises(DropqueueError, match="damaged"):
        read(saved(workbook(Sites=ROWS))[:2000])


def test_a_sheet_is_chosen_by_name_or_number_even_if_hidden(read):
    book = workbook(Live=[["URL"], ["example.org"]], Old=[["target"], ["example.net"]])
    book["Old"].sheet_state = "hidden"
    for sheet in ("old", "2"):
        assert pairs(read(saved(book), sheet=sheet)) == [("example.net", None)]
    with pytest.raises(DropqueueError, match="no sheet New; choose one with --sheet: Live, Old"):
        read(saved(book), sheet="New")
    with pytest.raises(DropqueueError, match="--sheet is for workbooks"):
        read("example.org", sheet="Live")
