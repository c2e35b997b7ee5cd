#include <csv.h>
#include <zlib.h>

#include <random>

#include "format/capture.h"
#include "format/reading.h"
#include "format/record_syntax.h"
#include "format/row_writer.h"

namespace weir::format {
namespace {

using namespace std::string_literals;
using testing::AllOf;

Lines read_csv(std::string_view bytes, const Lines& names, const Options& options = {}) {
  return read_file("a.csv", bytes, names, options);
}

TEST(Csv, FilesAsPeopleSaveThemGiveTheCleanResult) {
  for (const char* bytes : {
           "room,temp\nhall,21.5\nlab,1234.5\n",
           "\xef\xbb\xbfroom,temp\r\nhall,21.5\r\nlab,1234.5",
           "room,temp\rhall,21.5\rlab,1234.5\r",
           "Report for week 3\n\nroom,temp\n\nhall,21.5\n,\n  \nlab,1234.5\n,,\n",
           "Report,\nroom,temp\nhall,21.5\nlab,1234.5\n",
           "room;temp\nhall;21,5\nlab;1234,5\n",
           "room;temp\nhall;21,5\nlab;1.234,5\n",
           "room;temp\nhall;21,5\nlab;1\u00a0234,5\n",
           "room,temp\nhall,21.5\nlab,\"1,234.5\"\n",
           "sep=|\nroom|temp\nhall|21.5\nlab|1234.5\n",
           "room\ttemp\nhall\t2.15e1\nlab\t+1234.5\n",
           "room , temp \n hall , 21.5\n \"lab\" ,1234.5 \n",
           "room,temp,\nhall,21.5,\nlab,1234.5,\n",
           "room,temp\nhall,21.5,\nlab,1234.5,\n",
           "\"room\",\"temp\"\n\"hall\",\"21.5\"\n\"lab\",\"1234.5\"\n",
           "\"room\",\"temp\"\n\"1\",\"hall\",21.5\n\"2\",\"lab\",1234.5\n",
       }) {
    EXPECT_THAT(read_csv(bytes, {"ROOM", "temp"}), ElementsAre(R"("hall",21.5)", R"("lab",1234.5)")) << bytes;
    EXPECT_THAT(read_csv(bytes, {"*"}),
                ElementsAre(R"({"room":"hall","temp":21.5})", R"({"room":"lab","temp":1234.5})"))
        << bytes;
  }
}

TEST(Csv, CellsAreNumbersNullsOrText) {
  EXPECT_THAT(
      read_csv(
          "k,a\n1,\n1,NaN\n1,-inf\n1,NA\n1,9223372036854775807\n1,89490200001234567890\n1,12a\n1,\"1,5\"\n",
          {"a"}, {{"null", Value::text("NA")}}),
      ElementsAre("null", "null", "null", "null", "9223372036854775807", R"("89490200001234567890")",
                  R"("12a")", R"("1,5")"));
  EXPECT_THAT(read_csv("a\n-999\n3\n", {"a"}, {{"null", Value::text("-999")}}), ElementsAre("null", "3"));
  EXPECT_THAT(read_csv("a\n21,5\n22\n3,25\n", {"a"}), ElementsAre("21.5", "22", "3.25"));
  EXPECT_THAT(read_csv("a,a,,b\n1,2,3,\"{\"\"c\"\":4}\"\n", {"a_1", "column2", "b.c"}), ElementsAre("2,3,4"));
}

TEST(Csv, APointBesideDecimalCommasIsNotGuessed) {
  const char* bytes = "a;b\n21,5;45.000\n";
  EXPECT_THAT(read_csv(bytes, {"a", "b"}),
              ElementsAre(AllOf(StartsWith("!2 "), HasSubstr("decimal => ','"))));
  EXPECT_THAT(read_csv(bytes, {"a", "b"}, {{"decimal", Value::text(",")}}), ElementsAre("21.5,45000"));
}

TEST(Csv, DoubtfulCellsAndTotalsAreWarnedOf) {
  testing::internal::CaptureStderr();
  read_csv("a,b\nx,\"1,234\"\nTotal,3\n", {"b"});
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              AllOf(HasSubstr("'1,234' is read as text"), HasSubstr("totals row")));
}

TEST(Csv, HeaderOptions) {
  EXPECT_THAT(read_csv("1;2\n3;4,5\n", {"y"}, {{"header", Value::text("x,y")}}), ElementsAre("2", "4.5"));
  EXPECT_THAT(read_csv("1,2\n", {"column1"}, {{"header", Value::boolean(false)}}), ElementsAre("2"));
  EXPECT_THAT(read_csv("a\nb\na\n1\n", {"a"}, {{"skip", Value::integer(2)}}), ElementsAre("1"));
  EXPECT_THAT(read_csv("Title\nroom,temp\nhall,1\n", {"room", "tmep"}),
              ElementsAre(AllOf(HasSubstr("no column 'tmep'"), HasSubstr("did you mean 'temp'"))));
  EXPECT_THAT(read_csv("", {"a"}), ElementsAre());
  EXPECT_THAT(read_csv("a,b", {"a"}), ElementsAre());
}

TEST(Csv, ABadRowIsRejectedAloneWithItsLine) {
  EXPECT_THAT(read_csv("a,b\n1,\"two\nlines\"\n2\n3,\"stray\n4,5\" pipe\n5,x,y\n6,\xe9\n7,z\n", {"a"}),
              ElementsAre("1", "!4 1 cell where 2 were expected", StartsWith("!5 a quote"), "4",
                          "!7 3 cells where 2 were expected", StartsWith("!8 not UTF-8"), "7"));
  std::string bytes = "a,b\n0,\"stray\n";
  for (int i = 0; i < 50'000; ++i) bytes += "1,plain\n";
  const Lines lines = read_csv(bytes + "2,5\"\n", {"a"});
  EXPECT_THAT(lines.front(), StartsWith("!2 a quote"));
  EXPECT_EQ(lines.size(), 50'002);
}

TEST(Csv, AgreesWithLibcsvAcrossChunks) {
  std::mt19937 random(3);
  const Lines pieces = {"x", "é", ",", "\"", "\n", "\r\n", " ", ";"};
  std::string bytes = "a,b,c\n";
  for (int cell = 0; cell < 60'000; ++cell) {
    std::string text = "t";
    for (auto count = random() % 4; count > 0; --count) text += pieces[random() % pieces.size()];
    if (text.find_first_of(",\"\n") != std::string::npos || random() % 3 == 0) {
      std::string quoted(text.size() * 2 + 2, ' ');
      quoted.resize(csv_write(quoted.data(), quoted.size(), text.data(), text.size()));
      text = quoted;
    }
    bytes += text + (cell % 3 < 2 ? "," : random() % 2 == 0 ? "\n" : "\r\n");
  }
  Lines expected(1);
  const auto on_cell = [](void* text, std::size_t size, void* lines) {
    std::string& line = static_cast<Lines*>(lines)->back();
    append_json_string(line += line.empty() ? "" : ",", {static_cast<char*>(text), size});
  };
  const auto on_row = [](int, void* lines) { static_cast<Lines*>(lines)->emplace_back(); };
  csv_parser parser{};
  csv_init(&parser, CSV_STRICT);
  ASSERT_EQ(csv_parse(&parser, bytes.data(), bytes.size(), on_cell, on_row, &expected), bytes.size());
  csv_free(&parser);
  EXPECT_EQ(read_csv(bytes, {"a", "b", "c"}), Lines(expected.begin() + 1, expected.end() - 1));
}

TEST(Files, NumbersAgreeWithTheCLibrary) {
  std::mt19937_64 random(5);
  const auto digits = [&](std::size_t most) {
    return std::to_string(random()).substr(0, 1 + random() % most);
  };
  std::string csv = "a\n";
  std::string json;
  Lines expected;
  for (int i = 0; i < 20'000; ++i) {
    std::string text = (i % 3 == 0 ? "-" : "") + digits(i % 2 == 0 ? 18 : 4);
    if (i % 5 > 0) text += "." + std::string(random() % 3, '0') + digits(i % 7 == 0 ? 19 : 6);
    if (i % 11 == 0) text += fmt::format("e{}", static_cast<int>(random() % 400) - 200);
    const bool whole = text.find_first_of(".e") == std::string::npos;
    expected.push_back(show({whole ? Value::integer(std::stoll(text)) : Value::real(std::stod(text))}));
    csv += text + "\n";
    json += "{\"a\":" + text + "}\n";
  }
  EXPECT_EQ(read_csv(csv, {"a"}), expected);
  EXPECT_EQ(read_file("a.jsonl", json, {"a"}), expected);
}

TEST(Files, JsonLinesRejectOnlyTheBadLines) {
  EXPECT_THAT(
      read_file("a.jsonl", "{\"a\":1,\n{\"a\":2}\r\n\n{\"a\":3}x\nON\n[4]\n{\"a\":5}", {"a", "value"}),
      ElementsAre(StartsWith("!1 invalid JSON"), "2,missing", StartsWith("!4 invalid JSON"), "!5 not JSON",
                  "missing,[4]", "5,missing"));
}

TEST(Files, JsonDocumentsAreRows) {
  for (const char* bytes :
       {R"([{"a":1},{"a":{"b":"}\""}}])", "[\n {\n  \"a\": 1\n },\n {\"a\":\n {\"b\":\n\"}\\\"\"}}\n]\n",
        "{ \"a\":\n  1 }\n{\"a\":{\"b\":\"}\\\"\"}\n}"}) {
    EXPECT_THAT(read_file("a.json", bytes, {"a"}), ElementsAre("1", R"({"b":"}\""})")) << bytes;
  }
  std::string bytes = "[\n";
  for (int i = 0; i < 20'000; ++i) bytes += fmt::format(" {{\n  \"a\": {}\n }},\n", i);
  const Lines lines = read_file("a.json", bytes + " {\"a\": ", {"a"});
  ASSERT_EQ(lines.size(), 20'001);
  EXPECT_EQ(lines[19'999], "19999");
  EXPECT_THAT(lines.back(), StartsWith("!60002 invalid JSON: cut short"));
}

TEST(Files, AnOverlongLineIsRejectedAndTheRestRead) {
  EXPECT_THAT(read_file("a.txt", "a\r\n" + std::string(kMaxRecordBytes + 300'000, 'x') + "\n\nb", {"line"}),
              ElementsAre(R"("a")", "!2 the line is longer than 16 MiB", R"("")", R"("b")"));
}

TEST(Files, EncodingsAreStatedNotGuessed) {
  const std::string utf16 =
      "\xff\xfe"
      "a\0\n\0\xfc\0\n\0"s;
  EXPECT_THAT(read_csv(utf16, {"a"}), ElementsAre(HasSubstr("encoding => 'utf-16'")));
  EXPECT_THAT(read_csv(utf16, {"a"}, {{"encoding", Value::text("UTF-16")}}), ElementsAre(R"("ü")"));
  EXPECT_THAT(read_csv("a\n\x80\n\x81\nz\n", {"a"}, {{"encoding", Value::text("windows-1252")}}),
              ElementsAre(R"("€")", StartsWith("!3 "), R"("z")"));
}

TEST(Files, GlobsAndGzip) {
  const TemporaryFile first("g1.csv.gz", ""), second("g2.csv.gz", "b,a\n3,4\n5\n");
  gzFile file = gzopen(first.path.c_str(), "wb");
  gzputs(file, "a,b\n1,2\n");
  gzclose(file);
  const std::string folder = first.path.substr(0, first.path.size() - 8);
  EXPECT_THAT(read_path(folder + "?.csv.gz", {"a"}), ElementsAre("1", "4", StartsWith("!3 ")));
  EXPECT_THAT(read_path(folder + "x*.csv", {"a"}), ElementsAre(HasSubstr("no file matches")));
  EXPECT_THAT(read_path(folder + "x.csv", {"a"}), ElementsAre(HasSubstr("x.csv: No such file")));
  ASSERT_EQ(truncate(first.path.c_str(), 22), 0);
  EXPECT_THAT(read_path(first.path, {"a"}).back(), HasSubstr("cut short"));
}

TEST(Files, APipeDeliversWhatHasArrived) {
  int ends[2];
  ASSERT_EQ(pipe(ends), 0);
  const auto settings = *settings_of({{"format", Value::text("csv")}}, "-");
  const auto reader = *FileReader::open(fmt::format("/dev/fd/{}", ends[0]), settings, fields_named({"b"}));
  const auto chunk = reader->make_chunk();
  const auto send_and_read = [&](std::string_view bytes) {
    EXPECT_EQ(write(ends[1], bytes.data(), bytes.size()), std::ssize(bytes));
    EXPECT_EQ(reader->read(*chunk).value(), true);
    Arena arena;
    Decoded decoded;
    chunk->decode(arena, decoded);
    Lines lines;
    show(decoded, 0, lines);
    return lines;
  };
  EXPECT_THAT(send_and_read("a,b\n1,2\n3,\"x\n"), ElementsAre("2"));
  EXPECT_THAT(send_and_read("y\"\n"), ElementsAre(R"("x\ny")"));
  close(ends[1]);
  EXPECT_EQ(reader->read(*chunk).value(), false);
  close(ends[0]);
}

TEST(Settings, BadOptionsAreNamed) {
  const auto error = [](const Options& options, std::string_view path) {
    return settings_of(options, path).error();
  };
  EXPECT_EQ(error({{"format", Value::text("jsno")}}, "").hint, "did you mean 'json'?");
  EXPECT_THAT(error({}, "a.dat").hint, HasSubstr("format =>"));
  EXPECT_THAT(error({{"decimal", Value::text(",")}}, "a.json").message, HasSubstr("no option decimal"));
  EXPECT_THAT(error({{"delimiter", Value::text("::")}}, "a.csv").message, HasSubstr("one character"));
  EXPECT_THAT(error({{"encoding", Value::text("utf-9")}}, "a.csv").message, HasSubstr("unknown encoding"));
  EXPECT_FALSE(check_fields(**settings_of({{"header", Value::text("a,b")}}), fields_named({"c"})));
}

TEST(Capture, ReadsWhatItAndMosquittoWrite) {
  std::string bytes;
  append_captured(bytes, {1'500'000, "a/b", "\xff\x00"s, 1, true});
  bytes += R"({"tst":"1970-01-01T01:00:02.000000Z+0100","topic":"c","payloadlen":99,"payload":{"x": 1}}

{"tst":3.5,"topic":"d","payloadlen":5,"payload":"O\nN"}
{"tst":4,"payload":""})";
  const TemporaryFile file("capture.jsonl", bytes);
  const auto reader = *CaptureReader::open(file.path);
  Lines lines;
  for (CaptureReader::Line line; *reader->read(line);) {
    const Result<Captured>& m = line.message;
    lines.push_back(m ? fmt::format("{} {} {} {} {} {}|{}", line.number, m->arrival, m->topic, m->qos,
                                    m->retain, m->payload, line.warning)
                      : m.error().message);
  }
  EXPECT_THAT(lines,
              ElementsAre("1 1500000 a/b 1 true \xff\x00|"s, R"(2 2000000 c 0 false {"x": 1}|)",
                          StartsWith("4 3500000 d 0 false O\nN|payloadlen is 5"), "the line has no topic"));
}

std::string written(RowStyle style, std::vector<OutputColumn> outputs,
                    const std::vector<std::vector<Value>>& columns) {
  std::vector<const Value*> pointers;
  for (const auto& column : columns) pointers.push_back(column.data());
  const auto writer = make_row_writer(style, std::move(outputs));
  Arena arena;
  std::string out;
  writer->write(pointers, 0, columns[0].size(), arena, out);
  writer->flush(out);
  return writer->header() + out;
}

TEST(RowWriter, AStarIsSpreadWithoutRepeatingAName) {
  const std::vector<OutputColumn> outputs = {{"id"}, {"*", true, {"SECRET"}}};
  const std::vector<std::vector<Value>> columns = {
      {Value::time(0), Value()},
      {Value::json(R"({"id":7,"a":[1,2],"secret":1,"b":2.0})"), Value::json(R"({"b":true})")}};
  EXPECT_EQ(written(RowStyle::JsonLines, outputs, columns),
            "{\"id\":\"1970-01-01T00:00:00Z\",\"a\":[1,2],\"b\":2.0}\n{\"id\":null,\"b\":true}\n");
  EXPECT_EQ(written(RowStyle::Csv, outputs, columns), "id,a,b\n1970-01-01T00:00:00Z,\"[1,2]\",2.0\n,,true\n");
}

TEST(RowWriter, JsonLinesHoldEveryColumn) {
  const std::string controls(5000, '\x01');
  std::string escaped;
  for (std::size_t i = 0; i < controls.size(); ++i) escaped += "\\u0001";
  EXPECT_EQ(written(RowStyle::JsonLines, {{"a\""}, {"b"}},
                    {{Value::interval(1500), Value::text(controls)}, {Value(), Value::bytes("f")}}),
            "{\"a\\\"\":0.0015,\"b\":null}\n{\"a\\\"\":\"" + escaped + "\",\"b\":\"Zg==\"}\n");
}

TEST(RowWriter, TextStaysTextInASpreadsheetAndOnATerminal) {
  const std::vector<std::vector<Value>> columns = {
      {Value::text("=1+\"1\""), Value::text("-5"), Value::text("\x1b[2Jé\n"), Value::text("")},
      {Value::integer(-1), Value::real(2.5), Value(), Value::integer(10)}};
  EXPECT_EQ(written(RowStyle::Csv, {{"@t"}, {"n"}}, columns),
            "\"'@t\",n\n\"'=1+\"\"1\"\"\",-1\n-5,2.5\n\"\x1b[2Jé\n\",\n\"\",10\n");
  EXPECT_EQ(written(RowStyle::Table, {{"t"}, {"n"}}, columns),
            "t              n\n"
            "----------  ----\n"
            "=1+\"1\"        -1\n"
            "-5           2.5\n"
            "\\x1b[2Jé\\n  NULL\n"
            "              10\n");
}

}  // namespace
}  // namespace weir::format
