import js from "@eslint/js";

const markup = ["innerHTML", "outerHTML", "insertAdjacentHTML"];

export default [
  js.configs.recommended,
  {
    rules: {
      "no-undef": "off", // tsc knows the browser's names.
      "no-eval": "error",
      "no-shadow": "error",
      "no-var": "error",
      "prefer-const": "error",
      eqeqeq: "error",
      "max-len": ["error", 120],
      "no-restricted-properties": ["error", ...markup.map((property) => ({ property, message: "Build nodes with h()." }))],
    },
  },
];
