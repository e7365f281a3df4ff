import js from "@eslint/js";
import globals from "globals";

const parsesMarkup = ["innerHTML", "outerHTML", "srcdoc"].join("|");

export default [
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: {
      eqeqeq: "error",
      "no-eval": "error",
      "no-new-func": "error",
      "no-shadow": "error",
      "prefer-const": "error",
      "no-restricted-syntax": [
        "error",
        {
          selector: `AssignmentExpression[left.property.name=/^(${parsesMarkup})$/], CallExpression[callee.property.name="insertAdjacentHTML"]`,
          message: "Names and words must stay text.",
        },
      ],
    },
  },
  { files: ["**/tap.js"], languageOptions: { globals: globals.audioWorklet } },
  { files: ["tests/**"], languageOptions: { globals: globals.node } },
];
