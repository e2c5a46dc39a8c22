"""Files as people save them give the clean file's numbers, or a message that names the cause."""

import struct

import numpy as np
import pandas as pd
import pytest
from openpyxl import Workbook
from scipy import sparse
from scipy.io import savemat

from proxfuse.problems.cli.files import table
from proxfuse.problems.cli.files.source import Source
from proxfuse.problems.cli.options import Reading

VALUES = np.random.default_rng(0).normal(scale=900, size=(12, 3)).round(2)
FRAME = pd.DataFrame(VALUES, columns=["a", "b", "T [°C]"])
CLEAN = FRAME.to_csv(index=False, lineterminator="\n")
HEADER, BODY = CLEAN.split("\n", 1)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def source(content, name="data.csv", **options):
        path = tmp_path / name
        if callable(content):
            content(path)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return Source(path, Reading(**options))

    return source


def grouped(value, thousands, point):
    return f"{value:,.2f}".translate(str.maketrans({",": thousands, ".": point}))


SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", "   "),
    "spaces after commas": CLEAN.replace(",", ", "),
    "decimal commas": GERMAN,
    "decimal commas and tabs": GERMAN.replace(";", "\t"),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "thousands commas": FRAME.map(grouped, thousands=",", point=".").to_csv(index=False),
    "thousands points": FRAME.map(grouped, thousands=".", point=",").to_csv(index=False, sep=";"),
    "typographic minus": CLEAN.replace("-", "−"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows": GERMAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "trailing commas below the header": f"{HEADER}\n" + BODY.replace("\n", ",\n"),
    "empty rows": CLEAN.replace("\n", "\n\n", 3) + ",,\n  \n",
    "footnotes": CLEAN + "Source: the plant\nRevised\n",
    "thousands apostrophes": FRAME.map(grouped, thousands="’", point=".").to_csv(index=False),
    "title": "Run 4, March; tank 2\n\n" + CLEAN,
    "padded title": "Results;;\n;;\n" + GERMAN,
    "export details": "# Exported: 2024-01-01\nRate,100\n" + CLEAN,
    "excel's hint": "sep=;\n" + GERMAN,
    "units row": f"{HEADER}\nmm,-,°C\n{BODY}",
    "two rows of units": f"{HEADER}\n1/s,kg per day,deg C\nAvg,Avg,Max\n{BODY}",
    "logger's first line": f"LOG5,site,unit,program,table\n{CLEAN}",
    "dashes for units": FRAME.assign(site="a").to_csv(index=False).replace("\n", "\n-,-,-,\n", 1),
    "groups above names": f"inlet,inlet,outlet\n{CLEAN}",
    "semicolons in text": FRAME.assign(tags="old; wet").to_csv(index=False),
    "numpy's header": "# " + CLEAN.replace(",", " "),
    "pandas' index": FRAME.to_csv(),
    "pandas' shuffled index": FRAME.set_axis([5, 2, 9, 0, 7, 1, 3, 8, 4, 6, 11, 10]).to_csv(),
    "pandas' index, saved twice": FRAME.reset_index(names="Unnamed: 0").to_csv(),
    "r's row names": FRAME.to_csv(index_label=False),
    "everything quoted": FRAME.to_csv(index=False, quoting=1),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_saved_file_gives_the_clean_table(read, name):
    pd.testing.assert_frame_equal(read(SAVED[name]).features(), FRAME, check_column_type=False)


UNNAMED = {
    "commas": BODY,
    "decimal commas": BODY.replace(",", ";").replace(".", ","),
    "padded tabs": "  " + BODY.replace(",", "\t  ").replace("\n", "\t\n"),
    "title": "The second run of March\n" + BODY.replace(",", " "),
    "pandas' numbered header": pd.DataFrame(VALUES).to_csv(index=False),
    "pandas' numbers all round": pd.DataFrame(VALUES).to_csv(),
    "pandas' numbers beside a name": pd.DataFrame(VALUES).assign(label=1).to_csv(index=False),
    "wavelengths": "400,402,404\n" + BODY,
    "fortran": "\n".join(" ".join(f"{v:.6e}".replace("e", "D") for v in row) for row in VALUES),
}


@pytest.mark.parametrize("name", UNNAMED)
def test_no_row_is_lost_or_gained_without_names(read, name):
    np.testing.assert_array_equal(read(UNNAMED[name]).features(), VALUES)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("y\n1,5\n2,25\n-3\n", [[1.5], [2.25], [-3]]),
        ("1,5\n2,25\n3,05\n", [[1.5], [2.25], [3.05]]),
        ("x,y\n1,5\n2,25\n", [[1, 5], [2, 25]]),
        ("0,1\n4,2\n3,7\n", [[0, 1], [4, 2], [3, 7]]),
        ("x,y\n0,1\n0.5,1.5\n", [[0, 1], [0.5, 1.5]]),
        ("y\n0\n0.5\n", [[0], [0.5]]),
        ("x;y\n1,234;2,500\n", [[1.234, 2.5]]),
        ("water level\n1.5\n2\n", [[1.5], [2]]),
        ("The well log\ndepth\n1.5\n2\n", [[1.5], [2]]),
        ("1.5,2.5", [[1.5, 2.5]]),
    ],
)
def test_short_and_narrow_tables(read, text, expected):
    np.testing.assert_array_equal(read(text).features(), expected)


def write_workbook(path):
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"Read me": ["Notes"]}).to_excel(book, sheet_name="notes", index=False)
        FRAME.to_excel(book, sheet_name="data", startrow=2, startcol=1)
        book.sheets["data"]["A1"] = "A title"


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.xlsx", write_workbook),
        ("a.parquet", FRAME.assign(when=pd.Timestamp(0), site="north").to_parquet),
        ("a.npy", lambda path: np.save(path, VALUES.astype(">f8"))),
        ("a.npy", lambda path: np.save(path, FRAME.set_axis([*"abc"], axis=1).to_records(False))),
        ("a.npz", lambda path: np.savez(path, labels=np.arange(12), X=VALUES, about={"a": 1})),
        ("a.npz", lambda path: np.savez(path, **dict(zip("xyz", VALUES.T, strict=True)))),
        ("a.mat", lambda path: savemat(path, {"run": {"X": VALUES, "name": "a"}, "rate": 2})),
    ],
)
def test_every_format(read, name, write):
    np.testing.assert_array_equal(read(write, name).features(), VALUES)


def test_a_label_vector_shows_the_sample_axis_of_trajectories(read):
    tracks = np.random.default_rng(0).normal(size=(3, 12, 20))
    source = read(lambda path: savemat(path, {"x": tracks, "s": np.ones((12, 1))}), "a.mat")
    np.testing.assert_array_equal(source.features().iloc[5], tracks[:, 5].ravel())
    assert len(source.labels("s")) == 12


def test_variables_by_name_and_position(read):
    def write(path):
        np.savez(path, u=VALUES[:, 0], y=VALUES[:, 1], u_test=VALUES[:5, 2], M=VALUES[:2])

    np.testing.assert_array_equal(read(write, "a.npz").numbers(["u_test"]), VALUES[:5, 2:])
    np.testing.assert_array_equal(read(write, "a.npz").numbers(["y,u"]), VALUES[:, [1, 0]])
    for variable in ("M", "4"):
        np.testing.assert_array_equal(
            read(write, "a.npz", variable=variable).features(), VALUES[:2]
        )
    with pytest.raises(ValueError, match="differ in length"):
        read(write, "a.npz").numbers(["u", "u_test"])


def test_columns_by_name_position_and_range(read):
    source = read(CLEAN)
    for keys, expected in [(["B", "a"], [1, 0]), (["3,1"], [2, 0]), (["2-3"], [1, 2])]:
        np.testing.assert_array_equal(source.numbers(keys), VALUES[:, expected])
    assert list(source.features(ignore=["2"])) == ["a", "T [°C]"]
    with pytest.raises(ValueError, match=r"no column '0'.* from 1 to 3: a, b, T"):
        source.numbers(["0"])


def test_samples_in_columns(read):
    text = FRAME.T.add_prefix("s").to_csv()
    pd.testing.assert_frame_equal(read(text, transpose=True).features(), FRAME)
    with pytest.raises(ValueError, match=r"Row 3, column 5 \(b\): 'oops'"):
        read(text.replace(str(VALUES[3, 1]), "oops"), transpose=True).features()


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("id", [7, 3, 9, 1, 4, 8, 2, 12, 30, 5, 6, 0]),
        ("sampleID", [7, 3] * 6),
        ("Time (s)", np.r_[0:12] % 11 / 10),
        ("t", np.arange(12) ** 2),
        ("Zeit", np.arange(12) / 3),
        ("label", [0, 1] * 6),
        ("when", [f"{day:02}.01.2024" for day in range(1, 13)]),
        ("day", [f"{day} Jan 2024" for day in range(1, 13)]),
        ("site", ["north, upper", "south"] * 6),
        ("valid", [True, False] * 6),
        ("Ts", [4] + [None] * 11),
    ],
)
def test_other_columns_are_left_out_and_named(read, name, column):
    source = read(pd.concat([pd.DataFrame({name: column}), FRAME], axis=1).to_csv(index=False))
    np.testing.assert_array_equal(source.features(), VALUES)
    assert f"Columns left out: {name} (" in source.notes[0]


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("Id", VALUES[:, 0] / 7),
        ("NO", [7, 3, 90, 1, 4, 38, 2, 12, 30, 5, 6, 0]),
        ("body mass index", VALUES[:, 0] / 7),
        ("reaction time", VALUES[:, 0] / 7),
        ("T", np.arange(12.0) ** 2),
        ("dose", np.arange(12.0)),
    ],
)
def test_a_name_alone_or_values_alone_leave_no_column_out(read, name, column):
    source = read(FRAME.assign(**{name: column}).to_csv(index=False))
    np.testing.assert_allclose(source.features()[name], column)
    assert ("rising like an id" in "".join(source.notes)) == (name in ("T", "dose"))


def test_a_nameless_column_of_labels_is_pointed_out(read):
    source = read(FRAME.assign(k=[0, 1] * 6).to_csv(index=False, header=False))
    source.features()
    assert "whole numbers like ids or labels: column4." in source.notes[0]


def test_missing_values_keep_their_rows(read):
    values = read("a,b\nNaN,n/a\n1,\n,2\n3,4\n").features(gaps=True)
    np.testing.assert_array_equal(values, [[np.nan, np.nan], [1, np.nan], [np.nan, 2], [3, 4]])


def test_skipped_rows_are_reported(read):
    source = read("Title\n" + CLEAN.replace("\n", "\n\n", 2))
    source.features()
    assert source.notes == [
        "Rows read as titles or units, not as samples: 1.",
        "Empty rows skipped: 1.",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Title\n\na,b\n1,2\n\n3,oops\n5,6\n", r"Row 6, column 2 \(b\): 'oops' is not a finite"),
        ("a,b\n#DIV/0!,2\n3,4\n5,6\n", r"Row 2, column 1 \(a\): '#DIV/0!'"),
        ("0,oops\n0.5,4\n1.5,6\n", r"Row 1, column 2: 'oops'"),
        ("day,y\nMon,oops\nTue,2\nWed,3\n", r"Row 2, column 2 \(y\): 'oops'"),
        ("y\noops\n2\n3\n", r"Row 2, column 1 \(y\): 'oops'.*--header 2"),
        ("oops,2\n3,4\n5,6\n", r"Row 1, column 1: 'oops'"),
        ("a,b\n1,2\n3,inf\n", r"Row 3, column 2 \(b\): 'inf'"),
        ("a,b\n1,2\n3,\n5,6\n", r"Row 3, column 2 \(b\): a value is missing"),
        ("a,b\n1,2\nNaN,NaN\n5,6\n", r"Row 3, column 1 \(a\): a value is missing \('NaN'\)"),
        ("a,b\n1 kg,2\n3 kg,4\n", r"Row 2, column 1 \(a\): '1 kg'"),
        ("a,b\n1,2\n3,4,5\n6,7\n8,9\n", r"Row 3, column 3: '5.0' lies beyond"),
        ("a,b\n" + "1.5,2\n" * 300 + "3,4,5\n", "Expected 2 fields in line 302, saw 3"),
        ("a b\n1 2\n3\n5 6\n7 8\n", r"Row 3 \('3.0'\) is short"),
        ("a,b\n1,5,2,5\n3,5,4,5\n", "header has 2 names .* rows have 4 values"),
        ("a\tb\n1,234\t2,500\n", "'1,234' may have a decimal mark"),
        ("name,a\nx,1\ny,2\nTotal,3\n", r"Row 4 \('Total'\) is not a sample"),
        ("id,name,a\n1,x,1\n2,y,2\n,Mean,1.5\n,Max,2\n", r"Row 4 \('Mean'\) is not a sample"),
        ("n,a,b\nx,1,7\ny,2,1\nz,5,2\nSumme,8,10\n", "Row 5 is the total of the others"),
        ("a;b\n1.183;1.020\n2.001;1.500\n", "'1.020' may have .* --decimal"),
        ("a\tb\n" + "826\t3\n" * 300 + "1.183\t4\n", "'1.183' may have .* --decimal"),
        ("a,b\n93,0.5\n1.183,0.25\n", "'1.183' may have .* --decimal"),
        ("650,450\n" + "0.7,3\n1,0.8\n" * 4, "Pass --header 1 or --header 0"),
        ("1,2,3,5,7,8\n" + "7,3,1,2,8,4\n1,8,9,5,2,9\n" * 4, "Pass --header 1 or --header 0"),
        ("inf,1.5,2.5\n3.5,4,1\n5,6,2\n", "Row 1, column 1: 'inf'"),
        ("2,4,6\n" + "7,3,1\n1,8,9\n" * 4, "Pass --header 1 or --header 0"),
        ('{"y": [1, 2, 3]}', "This is JSON"),
        ("[\n1.5,\n2\n]", "This is JSON"),
        ("name,site\nx,north\n", r"No column of measurements .* name \(text\)"),
        ("a,b\n", "no samples"),
        ("", "empty"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not a text table"),
    ],
)
def test_bad_text_is_refused_with_its_place(read, text, message):
    with pytest.raises(ValueError, match=f"data.csv: .*{message}"):
        read(text).features()


def test_options_settle_what_the_file_cannot(read):
    assert read("a\tb\n1,234\t2\n", decimal=".").features().iloc[0, 0] == 1234
    assert read("a\tb\n1,234\t2\n", decimal=",").features().iloc[0, 0] == 1.234
    assert read("a b\n1,5 2,5\n", separator="space").features().iloc[0, 1] == 2.5
    assert read("0,1\n0.5,1.5\n", header=0).features().shape == (2, 2)
    assert list(read("1.5,7.5\n0.5,1.5\n", header=1).features()) == ["1.5", "7.5"]


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "npy", "npz", "mat"])
@pytest.mark.parametrize("content", [b"", b"PK\3\4 damaged" * 20])
def test_damaged_files_get_a_message(read, suffix, content):
    with pytest.raises(ValueError, match=rf"a\.{suffix}: "):
        read(content, f"a.{suffix}")


def test_pickles_are_not_read(read):
    with pytest.raises(ValueError, match="Pickles are never read"):
        read(lambda path: np.save(path, np.array([{}], object)), "a.npy")


def test_the_size_limit_counts_unpacked_bytes(read, monkeypatch):
    monkeypatch.setattr(table, "MAX_BYTES", 10_000)
    with pytest.raises(ValueError, match="commands load at most"):
        read(lambda path: np.savez_compressed(path, X=np.zeros((1000, 10))), "a.npz")


@pytest.mark.parametrize("seed", range(40))
def test_a_random_table_in_a_random_style(read, seed):
    rng = np.random.default_rng(seed)
    shape = rng.choice([2, 5, 40, 300]), rng.choice([2, 3, 8])
    values = rng.normal(scale=10.0 ** rng.integers(-1, 5), size=shape).round(rng.choice([1, 2, 6]))
    separator, decimal = [",.", ";,", ";.", "\t.", "\t,", " .", "|."][rng.integers(7)]
    header, index, title = rng.random(3) < 0.6
    frame = pd.DataFrame(values).add_prefix("v")
    text = frame.to_csv(
        sep=separator,
        decimal=decimal,
        header=bool(header),
        index=bool(index and header),
        lineterminator="\n",
    ).replace("\n", rng.choice(["\n", "\r\n", f"{separator}\n"]))
    text = "Measurements\n\n" * int(title) + text
    source = read(text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"])))
    np.testing.assert_allclose(source.features(), values, rtol=1e-14)


@pytest.mark.parametrize(
    ("names", "first"),
    [
        (["sample", "900.5", "951", "1010.2"], lambda i: f"s{i}"),
        (["id", "3", "2", "1"], str),
        (["Country", "1990", "2005", "2010"], lambda i: "ABCDEFGHIJKL"[i] + "land"),
        (["wood", "0.1", "0.3", "1"], lambda i: "Oak"),
        (["Wood", "0.1", "0.3", "1"], lambda i: "Oak"),
        (["Wood", "4e5", "4.1e5", "4.7e5"], lambda i: "Oak"),
    ],
)
def test_a_header_of_numbers_is_no_sample(read, names, first):
    frame = pd.DataFrame(VALUES + 0.001, columns=names[1:], index=[first(i) for i in range(12)])
    source = read(frame.to_csv(index_label=names[0]))
    assert (list(source.features()), len(source.features())) == (names[1:], 12)
    assert "Row 1 was read as names" in source.notes[0]


@pytest.mark.parametrize("first", ["NaN", "n/a", ""])
def test_a_gap_does_not_make_a_header_of_a_rising_sample(read, first):
    assert len(read(f"{first},1.5,2.5\n{BODY}").features(gaps=True)) == 13


def test_a_category_that_recurs_does_not_make_a_header(read):
    kinds = ["setosa"] * 3 + ["Iris virginica"] * 40
    text = "".join(f"0.{n % 7},1.5,2.{n % 5},{kind}\n" for n, kind in enumerate(kinds))
    assert len(read(text).features()) == len(kinds)


def test_thousands_marks_in_a_workbooks_text_are_no_decimal_marks(read):
    with pytest.raises(ValueError, match=r"'1\.183' may have"):
        read(workbook(["s", 1, 826, 3], ["s", 2, "1.183", 5]), "a.xlsx")


def test_a_first_sample_without_values_is_kept(read):
    source = read("day,a,b\n2024-01-01,,\n2024-01-02,1,<NA>\n2024-01-03,3,4\n2024-01-04,5,7\n")
    np.testing.assert_array_equal(np.isnan(source.features(gaps=True)).sum(axis=1), [2, 1, 0, 0])


@pytest.mark.parametrize("name", ["µg", "Ω", "温度", "ą", "Ã©"])
def test_valid_utf8_is_read_as_utf8(read, name):
    assert list(read(f"{name},b\n1,2\n3,5\n").features()) == [name, "b"]


def test_other_columns_keep_their_text_or_their_type(read):
    kept = {
        "id": ["007", None, "9007199254740993"] * 4,
        "ok": "TRUE",
        "time": np.r_[1:13].astype(str),
    }
    frame = pd.DataFrame(kept).assign(time=lambda f: f["time"] + ".50").join(FRAME)
    source = read("Title\n" + frame.to_csv(index=False).replace("\n", "\n\n", 3))
    pd.testing.assert_frame_equal(source.with_values(source.features()), frame)
    frame = FRAME.assign(id=pd.array([2**62 + 1, None] * 6), tags=[["a", "b"]] * 12)
    source = read(
        frame.rename_axis("run").set_axis(pd.Index([*"abcdefghijkl"], name="run")).to_parquet,
        "a.pq",
    )
    row = source.with_values(source.features()).iloc[0]
    assert (row["id"], row["tags"], row["run"]) == (2**62 + 1, ["a", "b"], "a")


def workbook(*last_rows, other="visible", n_other=3):
    def write(path):
        book = Workbook()
        for row in [["name", *FRAME], *(["s", *row] for row in VALUES.tolist()), *last_rows]:
            book.active.append(row)
        sheet = book.create_sheet("other")
        sheet.sheet_state = other
        for n in range(n_other):
            sheet.append([n % 3, 0.5])
        book.save(path)

    return write


def test_no_other_sheet_stands_in(read):
    hidden = workbook(other="hidden", n_other=99)
    np.testing.assert_array_equal(read(hidden, "a.xlsx").features(), VALUES)
    assert len(read(hidden, "a.xlsx", variable="other").features()) == 99
    with pytest.raises(ValueError, match=r"'Average'.* not a sample.* --sheet"):
        read(workbook(["Average", 1, 2, 3]), "a.xlsx")
    with pytest.raises(ValueError, match=r"Row 14, column 3 .* formula has no stored value"):
        read(workbook(["s", 1, "=B2+1", 3]), "a.xlsx").features(gaps=True)


def test_no_other_variable_stands_in(read):
    with pytest.raises(ValueError, match=r"X is pickled.* --variable"):
        read(lambda path: np.savez(path, X=VALUES.astype(object), small=VALUES[:2]), "a.npz")
    with pytest.raises(ValueError, match=r"No column .*complex"):
        read(lambda path: savemat(path, {"X": 1j * VALUES, "w": VALUES[:2]}), "a.mat").features()


def test_sparse_matrices_are_expanded_only_if_they_are_used(read):
    matrix, huge = sparse.csr_array(VALUES), sparse.eye_array(10**5, format="csc")
    np.testing.assert_array_equal(
        read(lambda path: sparse.save_npz(path, matrix), "a.npz").features(), VALUES
    )
    write = lambda path: savemat(path, {"X": matrix, "W": huge})  # noqa: E731
    np.testing.assert_array_equal(read(write, "a.mat", variable="X").features(), VALUES)
    with pytest.raises(ValueError, match=r"commands load at most.* --variable"):
        read(write, "a.mat")


def test_matlab_struct_arrays(read):
    points = np.array(
        [(*row, "ab") for row in VALUES], [(n, object) for n in ("x", "y", "z", "tag")]
    )
    source = read(lambda path: savemat(path, {"p": points}), "a.mat")
    np.testing.assert_array_equal(source.features()[["p.x", "p.y", "p.z"]], VALUES)
    runs = np.array([(VALUES,), (VALUES[:5],)], [("X", object)])
    source = read(lambda path: savemat(path, {"runs": runs}), "a.mat", variable="runs(2).X")
    np.testing.assert_array_equal(source.features(), VALUES[:5])


def test_a_matlab_object_beside_the_data(read):
    def element(kind, data):
        return struct.pack("<II", kind, len(data)) + data + bytes(-len(data) % 8)

    def write(path):
        savemat(path, {"X": VALUES})
        numbers = [
            (6, struct.pack("<II", 13, 0)),
            (5, struct.pack("<ii", 1, 1)),
            (1, b""),
            (6, bytes(4)),
        ]
        handle = b"".join(element(*part) for part in numbers)
        parts = [
            (6, struct.pack("<II", 17, 0)),
            (1, b"title"),
            (1, b"MCOS"),
            (1, b"string"),
            (14, handle),
        ]
        path.write_bytes(
            path.read_bytes() + element(14, b"".join(element(*part) for part in parts))
        )

    np.testing.assert_array_equal(read(write, "a.mat").features(), VALUES)
