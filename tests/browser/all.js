// One process runs every case, so that they share one browser.

import "./cases/chat.js";
import "./cases/config.js";
import "./cases/editors.js";
import "./cases/inbox.js";
import "./cases/login.js";
import "./cases/messages.js";
import "./cases/operating.js";
import "./cases/search.js";
import "./cases/settings.js";
import "./cases/setup.js";
import "./cases/shell.js";
import "./cases/sources.js";
import "./cases/turns.js";
import "./cases/yaml.js";
