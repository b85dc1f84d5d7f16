module.exports = (output) => ({ pass: true, score: output === "half" ? 0.5 : 0, reason: "Half." });
