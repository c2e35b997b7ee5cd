#include <protozero/pbf_writer.hpp>
#include <random>

#include "format/json_shape.h"
#include "format/reading.h"
#include "format/record_syntax.h"
#include "format/sparkplug_births.h"

namespace weir::format {
namespace {

using namespace std::string_literals;

Options format(std::string_view name) { return {{"format", Value::text(name)}}; }

TEST(JsonMessages, AnythingButAnObjectIsTheColumnValue) {
  EXPECT_THAT(
      decode_messages({R"({"a":1})", "54.3", "ON", "[1,2]", "[1,", "", "\xff", R"({"a":)", "{\"a\":2}\0"s},
                      {"a", "value", "*"}),
      ElementsAre(R"(1,missing,{"a":1})", R"(missing,54.3,{"value":54.3})", R"(missing,"ON",{"value":"ON"})",
                  R"(missing,[1,2],{"value":[1,2]})", R"(missing,"[1,",{"value":"[1,"})",
                  "missing,missing,{}", R"(missing,b"/w==",{"value":"/w=="})", StartsWith("!7 invalid JSON"),
                  R"(2,missing,{"a":2})"));
  EXPECT_THAT(decode_messages({"54.3"}, {"value", "payload"}, format("text")),
              ElementsAre(R"("54.3","54.3")"));
  EXPECT_THAT(decode_messages({"1"}, {"payload"}, format("binary")), ElementsAre(R"(b"MQ==")"));
}

TEST(JsonMessages, NamesAreGivenOnRequest) {
  const auto decoder = make_message_decoder(*settings_of({}), fields_named({"x"}));
  const Payload message{"t", R"({"a":{"b":1},"c":[2]})"};
  Arena arena;
  Decoded decoded;
  decoder->decode({&message, 1}, arena, decoded);
  decoded.want_names = true;
  decoder->decode({&message, 1}, arena, decoded);
  EXPECT_THAT(decoded.names, ElementsAre("a", "a.b", "c"));
}

class RandomJson {
 public:
  // A record with '@' where each value goes.
  std::string outline(int depth = 0) {
    const std::string space = pick({"", " "});
    std::string text = "{";
    for (auto members = random_() % 5; members > 0; --members) {
      text += '"' + pick({"a", "b", "A", "\\u0061", "c", "a_name_longer_than_one_step"}) + "\":" + space;
      text += (depth < 2 && random_() % 4 == 0 ? outline(depth + 1) : "@") + (members > 1 ? "," + space : "");
    }
    return text + "}";
  }

  std::string fill(const std::string& outline) {
    std::string text;
    for (const char c : outline) text += c == '@' ? value() : std::string(1, c);
    return text;
  }

  std::string mutate(std::string text) {
    const std::size_t at = random_() % text.size();
    if (random_() % 8 == 0) return text.substr(0, at + 1);
    return text.replace(at, random_() % 2,
                        pick({"", "\"", "\\", ",", ":", "{", "}", "[", "]", "0", "-", ".", "e", " ", "\t",
                              "\n", "\xc3", "\0"s}));
  }

 private:
  std::string pick(const Lines& choices) { return choices[random_() % choices.size()]; }
  std::string value() {
    return pick({"0",
                 "-0",
                 "-0.0",
                 "12",
                 "21.5",
                 "1e3",
                 "-1.5E-7",
                 "1741680000123456789",
                 "9223372036854775808",
                 "123456789012345678901234",
                 "1e999",
                 "1e-999",
                 "0.1234567890123456789",
                 "true",
                 "false",
                 "null",
                 "\"\"",
                 "\"pump\"",
                 "\"a text of more than eight bytes\"",
                 "\"é\"",
                 R"("\"\n\u00e9")",
                 R"("\ud800")",
                 "[]",
                 "[1, [2,\"]\"],{\"b\": 3}]",
                 "{\"b\":{}}",
                 std::string(62, '[') + "1" + std::string(62, ']')});
  }

  std::mt19937 random_{7};
};

TEST(JsonShapes, AcceptOnlyWhatSimdjsonAcceptsAndReadTheSameValues) {
  RandomJson random;
  const std::vector<Field> field_sets[] = {fields_named({"a", "B", "c"}),
                                           fields_named({"a.b", "a.a.c", "b.1", "*"}),
                                           fields_named({"a", "A", "a.b"})};
  int read_by_shape = 0;
  for (int trial = 0; trial < 600; ++trial) {
    const std::vector<Field>& fields = field_sets[trial % 3];
    const std::string outline = random.outline();
    Arena arena;
    std::string example = outline;
    std::replace(example.begin(), example.end(), '@', '1');
    const JsonShape shape = JsonShape::learn(example, fields, arena).value();
    for (int i = 0; i < 60; ++i) {
      const std::string text = i % 3 == 0 ? random.fill(outline) : random.mutate(random.fill(outline));
      Decoded decoded;
      Rows rows(fields, 2, arena, decoded);
      const std::string_view padded = copy_padded(text, arena);
      if (shape.read(padded.data(), rows, rows.open()) != padded.end()) continue;
      rows.commit(0);
      ++read_by_shape;
      const std::optional<Value> parsed = parse_json(text, arena);
      ASSERT_TRUE(parsed) << text;
      rows.add(1, *parsed);
      Lines both;
      show(decoded, 0, both);
      ASSERT_EQ(both[0], both[1]) << text;
    }
  }
  EXPECT_GT(read_by_shape, 8000);
}

TEST(WideRecords, AKnownShapeGivesEveryElementOfAnArray) {
  Lines names = {"d"};
  std::string array, row;
  for (int i = 0; i < 50; ++i) {
    names.push_back(fmt::format("d.{}", 49 - i));
    array += fmt::format("{}{}", i == 0 ? '[' : ',', i);
    row += fmt::format(",{}", 49 - i);
  }
  names.emplace_back("d.50");
  array += ']';
  EXPECT_EQ(decode_messages(Lines(3, R"({"d":)" + array + "}"), names), Lines(3, array + row + ",missing"));
}

TEST(WideRecords, ManyFieldsAtOnceReadWhatEachReadsAlone) {
  Lines names;
  for (const std::string first : {"a", "A", "b", "B", "c", "0"}) {
    for (const char* rest : {"", ".a", ".B", ".0", ".1.1", ".2.b", ".a.c", ".b.b"})
      names.push_back(first + rest);
  }
  std::vector<Field> fields = fields_named(names);
  for (Field field : fields_named(names)) {
    for (PathStep& step : field.path) {
      step.exact = true;
      if (step.index) step.index = -1 - *step.index;
    }
    fields.push_back(field);
  }
  RandomJson random;
  int found = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    Arena arena;
    const std::string text = random.fill(random.outline());
    const std::optional<Value> record = parse_json(text, arena);
    if (!record) continue;
    std::vector<JsonMember> members;
    append_members(members, *record, arena);
    members.resize(50, {"filler", Value()});
    Decoded decoded;
    Rows rows(fields, 2, arena, decoded);
    rows.add(0, *record);
    rows.add(1, members, *record);
    for (std::size_t i = 0; i < fields.size(); ++i) {
      const Value alone = follow(*record, fields[i].path, 0, arena);
      ASSERT_EQ(show({decoded.columns[i][0], decoded.columns[i][1]}), show({alone, alone}))
          << text << " field " << i;
      found += alone.is_missing() ? 0 : 1;
    }
  }
  EXPECT_GT(found, 4000);
}

TEST(JsonShapes, WhatCameBeforeChangesNothing) {
  RandomJson random;
  Lines outlines, payloads, alone;
  for (int i = 0; i < 9; ++i) outlines.push_back(random.outline());
  const Lines names = {"a", "b.b", "c.0", "payload"};
  for (int i = 0; i < 3000; ++i) {
    const std::string text = random.fill(outlines[i * i / 500 % outlines.size()]);
    payloads.push_back(i % 5 == 0 ? random.mutate(text) : text);
    std::string line = decode_messages({payloads.back()}, names).at(0);
    alone.push_back(line[0] == '!' ? line.replace(1, 1, std::to_string(i)) : line);
  }
  EXPECT_EQ(decode_messages(payloads, names), alone);
}

TEST(CsvMessages, NeedNamesOrAHeaderLine) {
  EXPECT_THAT(decode_messages({"x,1", "y;2,5\nz;3", "4"}, {"b", "a"}, {{"header", Value::text("a,b")}}),
              ElementsAre(R"(1,"x")", R"(2.5,"y")", R"(3,"z")", StartsWith("!2 1 cell")));
  EXPECT_THAT(decode_messages({"a,b\n1,2", "b;a\n3;4\n", "5,6", "c\n1"}, {"a"}, format("csv")),
              ElementsAre("1", "4", HasSubstr("header =>"), HasSubstr("no column 'a'")));
}

TEST(Influx, FollowsTheLineProtocolsEscapesAndTypes) {
  EXPECT_THAT(
      decode_messages(
          {R"(my\ pump\,1,site\=x=a\ b\c,n=1 f=-1.5e2,i=-3i,u=18446744073709551615u,b=T,s="a \"b\", \\" 17)",
           "# comment\n\nm f=1\r\nm f=\nm\nm f=\"x\nm f=1 soon\nm,t f=1\nm f=1.5i"},
          {"*"}, format("influx")),
      ElementsAre(R"({"measurement":"my pump,1","site=x":"a b\\c","n":"1","f":-150.0,"i":-3,)"
                  R"("u":1.8446744073709552e+19,"b":true,"s":"a \"b\", \\","timestamp":17})",
                  R"({"measurement":"m","f":1.0,"timestamp":null})", HasSubstr("field 'f'"),
                  HasSubstr("no field"), HasSubstr("closing quote"), HasSubstr("not a timestamp"),
                  HasSubstr("name=value"), HasSubstr("field 'f'")));
}

// Protocol Buffers, with the field numbers of sparkplug_b.proto.
std::string varint(int tag, std::uint64_t number) {
  std::string out;
  protozero::pbf_writer(out).add_uint64(tag, number);
  return out;
}
std::string nested(int tag, const std::string& bytes) {
  std::string out;
  protozero::pbf_writer(out).add_bytes(tag, bytes);
  return out;
}
std::string announce(const std::string& name, int alias, int datatype, const std::string& value) {
  return nested(2, nested(1, name) + varint(2, alias) + varint(4, datatype) + value);
}
std::string by_alias(int alias, const std::string& value) { return nested(2, varint(2, alias) + value); }

std::unique_ptr<MessageDecoder> sparkplug_decoder(const Lines& names) {
  return make_message_decoder(*settings_of(format("sparkplug")), fields_named(names));
}

TEST(Sparkplug, AMessageIsRejectedOnceHoweverManyOfItsMetricsAre) {
  const std::string value = varint(10, 1);
  const std::string data = by_alias(7, value) + announce("named", 8, 3, value) + by_alias(9, value);
  EXPECT_THAT(decode_with(*sparkplug_decoder({"name"}), {{"spBv1.0/g/NDATA/n", data}}),
              ElementsAre(R"("named")", testing::AllOf(HasSubstr("alias 7"), HasSubstr("the first of 2"))));
}

TEST(Sparkplug, BirthsTeachAliasesAndSignsAndSurviveARestart) {
  const Lines names = {"device", "message_type", "name", "value", "timestamp"};
  const auto first = sparkplug_decoder(names);
  const std::string birth =
      varint(1, 1000) + announce("temp", 1, 2, varint(10, 0xfffe)) + announce("ok", 2, 11, varint(7, 1));
  EXPECT_THAT(decode_with(*first, {{"spBv1.0/g/DBIRTH/n/d", birth}}),
              ElementsAre(R"("d","DBIRTH","temp",-2,"1970-01-01T00:00:01Z")",
                          R"("d","DBIRTH","ok",null,"1970-01-01T00:00:01Z")"));
  std::string saved;
  ByteWriter writer(saved);
  first->save(writer);
  const auto second = sparkplug_decoder(names);
  ByteReader reader(saved);
  second->load(reader);
  ASSERT_TRUE(reader.ok() && reader.at_end());
  const std::string data = by_alias(1, varint(10, 0xfffffffd) + varint(3, 2500));
  EXPECT_THAT(decode_with(*second, {{"spBv1.0/g/DDATA/n/d", data},
                                    {"spBv1.0/g/DDATA/other/d", data},
                                    {"spBv1.0/g/DDEATH/n/d", ""},
                                    {"spBv1.0/g/NBIRTH/n", ""},
                                    {"spBv1.0/g/DDATA/n/d", data},
                                    {"spBv1.0/STATE/host", R"({"online":true,"timestamp":0})"},
                                    {"plant/a", data},
                                    {"spBv1.0/g/NDATA/n", data.substr(0, 5)}}),
              ElementsAre(R"("d","DDATA","temp",-3,"1970-01-01T00:00:02.5Z")",
                          StartsWith("!1 no birth has named alias 1"), R"("d","DDEATH",null,null,null)",
                          R"(null,"NBIRTH",null,null,null)", StartsWith("!4 no birth"),
                          R"(null,"STATE","online",true,"1970-01-01T00:00:00Z")", StartsWith("!6 the topic"),
                          StartsWith("!7 not Sparkplug B")));
}

TEST(Sparkplug, ValuesOfEveryShape) {
  std::string single;
  protozero::pbf_writer(single).add_float(12, 21.3F);
  const std::string data_set = nested(2, "n") + nested(2, "s") + varint(3, 1) + varint(3, 12) +
                               nested(4, nested(1, varint(1, 255)) + nested(1, nested(6, "x")));
  std::string deep;
  for (int i = 0; i < 20; ++i) deep = announce("t", 0, 19, nested(18, deep));
  const std::string birth =
      announce("f", 1, 9, single) + announce("l", 2, 4, varint(11, ~0ULL)) +
      announce("u", 3, 7, varint(10, 0xffffffff)) + announce("a", 4, 23, nested(16, "\xd0\x8a\x30\x75")) +
      announce("b", 5, 32, nested(16, "\x03\0\0\0\xa0"s)) + announce("s", 6, 33, nested(16, "ab\0c\0"s)) +
      announce("d", 7, 16, nested(17, data_set)) +
      announce("t", 8, 19, nested(18, announce("rpm", 0, 3, varint(10, 9)))) + deep;
  EXPECT_THAT(decode_with(*sparkplug_decoder({"datatype", "value"}), {{"spBv1.0/g/NBIRTH/n", birth}}),
              ElementsAre(R"("Float",21.3)", R"("Int64",-1)", R"("UInt32",4294967295)",
                          R"("Int16Array",[-30000,30000])", R"("BooleanArray",[true,false,true])",
                          R"("StringArray",["ab","c"])", R"("DataSet",[{"n":-1,"s":"x"}])",
                          R"("Template",{"rpm":9})", HasSubstr("16 deep")));
}

TEST(Sparkplug, TheOldestBirthsAreForgottenAtTheLimit) {
  sparkplug::Births births(10'000);
  const sparkplug::Metric metric{.name = "temp", .alias = 1};
  for (int node = 0; node < 100; ++node) births.remember(fmt::format("g/{}/", node), {&metric, 1});
  EXPECT_EQ(births.find("g/0/"), nullptr);
  EXPECT_NE(births.find("g/99/"), nullptr);
}

}  // namespace
}  // namespace weir::format
