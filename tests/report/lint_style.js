// Lints the style sheets that the arguments name, with CSSTree: their syntax, and each value against the grammar that
// the W3C gives its property. CSSTree is a library and has no command of its own.
/* eslint-env node */
"use strict";
const {readFileSync} = require("fs");
const {parse, findAll, generate, lexer} = require("css-tree");

for (const file of process.argv.slice(2)) {
  const complain = (line, message) => {
    console.error(`${file}:${line}: ${message}`);
    process.exitCode = 1;
  };
  const onParseError = (error) => complain(error.line, error.message);
  const sheet = parse(readFileSync(file, "utf8"), {positions: true, onParseError});
  const declarations = findAll(sheet, (node) => node.type === "Declaration");
  const variables = new Map(declarations.map(({property, value}) => [property, generate(value)]));
  for (const {property, value, loc} of declarations.filter(({property}) => !property.startsWith("--"))) {
    // The grammar has no var(), so each is replaced by its value. An unknown one stays, and is an error.
    const plain = generate(value).replace(/var\((--[\w-]+)\)/g, (use, name) => `${variables.get(name) ?? use} `);
    // It knows min() only under the name of calc().
    const {error} = lexer.matchProperty(property, plain.replace(/\bmin\(/g, "calc("));
    if (error) complain(loc.start.line, `${property}: ${plain}: ${error.rawMessage ?? error.message}`);
  }
}
