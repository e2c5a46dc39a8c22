"""Files as people save them give the clean file's numbers, or a message that names the cause."""

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from proxfuse.problems.cli.files import arrays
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
    "title": "Run 4, March; tank 2\n\n" + CLEAN,
    "padded title": "Results;;\n;;\n" + GERMAN,
    "export details": "# Exported: 2024-01-01\nRate,100\n" + CLEAN,
    "excel's hint": "sep=;\n" + GERMAN,
    "units row": f"{HEADER}\nmm,-,°C\n{BODY}",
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
        ("Time (s)", [0.1, 0.3] * 6),
        ("t", np.arange(12) ** 2),
        ("Zeit", np.arange(12) / 3),
        ("label", [0, 1] * 6),
        ("when", [f"{day:02}.01.2024" for day in range(1, 13)]),
        ("site", ["north, upper", "south"] * 6),
        ("valid", [True, False] * 6),
        ("Ts", [4] + [None] * 11),
    ],
)
def test_other_columns_are_left_out_and_named(read, name, column):
    source = read(pd.concat([pd.DataFrame({name: column}), FRAME], axis=1).to_csv(index=False))
    np.testing.assert_array_equal(source.features(), VALUES)
    assert f"Columns left out: {name} (" in source.notes[0]


def test_a_rising_coordinate_is_kept_with_a_note(read):
    source = read(FRAME.assign(x=range(12)).to_csv(index=False))
    assert source.features().shape == (12, 4)
    assert source.notes == ["Used as data, though rising like an id or a time: x."]


def test_a_nameless_column_of_labels_is_pointed_out(read):
    source = read(FRAME.assign(k=[0, 1] * 6).to_csv(index=False, header=False))
    source.features()
    assert source.notes == ["Used as data, though whole numbers like ids or labels: column4."]


def test_an_even_column_is_a_feature_if_it_is_needed(read):
    source = read(FRAME[["a"]].to_csv(header=False))
    assert (source.features().shape, source.features(at_least=2).shape) == ((12, 1), (12, 2))


def test_missing_values_keep_their_rows(read):
    values = read("a,b\nNaN,n/a\n1,\n,2\n3,4\n").features(gaps=True)
    np.testing.assert_array_equal(values, [[np.nan, np.nan], [1, np.nan], [np.nan, 2], [3, 4]])


def test_skipped_rows_are_reported(read):
    source = read("Title\n" + CLEAN.replace("\n", "\n\n", 1))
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
        ("a\tb\n1,234\t2,500\n", "'1,234' may have a decimal comma"),
        ("name,a\nx,1\ny,2\nTotal,3\n", r"Row 4 \('Total'\) is not a sample"),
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
    monkeypatch.setattr(arrays, "MAX_BYTES", 10_000)
    with pytest.raises(ValueError, match="commands read at most"):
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
