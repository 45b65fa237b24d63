# Written and labelled by a model. Each entry is stored in one language, and asked for in English, German and Chinese.
languages: [en, de, zh]
entries:
- language: en
  text: The integration tests hang when a proxy is set in the environment; unset it before running them.
  asked: [The test suite never finishes on the office network behind our proxy, Die Tests bleiben hinter dem Firmenproxy einfach hängen, 在公司代理后面跑测试一直卡住不动]
- language: de
  text: Vor jeder Datenbankmigration muss die Warteschlange angehalten werden, sonst gehen Aufträge verloren.
  asked: [I am about to migrate the database schema while jobs are queued, Ich will jetzt die Migration der Datenbank starten, 我准备迁移数据库，队列里还有任务]
- language: zh
  text: 星期五下午不要部署到生产环境，周末没有人值班。
  asked: [Ship this release to production on Friday evening, "Können wir am Freitag noch in die Produktion ausrollen?", 这周五晚上可以上线部署吗]
- language: en
  text: Store money as whole cents in integers, because floating point rounds invoice totals wrongly.
  asked: [The invoice sum is off by one cent, Die Rechnungssumme weicht um einen Cent ab, 发票总金额差了一分钱]
- language: de
  text: Zeitstempel werden immer in UTC gespeichert und erst bei der Anzeige in die Ortszeit umgerechnet.
  asked: ["Which time zone should the new created-at column use?", "In welcher Zeitzone speichere ich das Datum?", 保存时间应该用哪个时区]
- language: zh
  text: 上传的图片超过十兆字节时会被网关拒绝，需要先在客户端压缩。
  asked: [Uploading large photos fails, Große Fotos lassen sich nicht hochladen, 用户传大照片总是失败]
- language: en
  text: The payment provider sends each webhook more than once, so the handler has to ignore duplicates.
  asked: [A customer was charged twice after the payment notification, Die Zahlungsbenachrichtigung wurde doppelt verarbeitet, 支付回调被重复处理了两次]
- language: de
  text: Der Build-Server läuft voll, wenn alte Container-Images nicht wöchentlich gelöscht werden.
  asked: [The build machine has no disk space left, Auf dem Build-Rechner ist kein Speicherplatz mehr frei, 构建服务器的磁盘空间满了]
- language: zh
  text: 日志里不能出现用户的手机号和邮箱地址，写入之前必须脱敏。
  asked: [Log the customer's email and phone number when signup fails, Schreib die E-Mail-Adresse des Nutzers ins Protokoll, 注册失败时把用户邮箱记到日志里]
- language: en
  text: The TLS certificate of the staging site expires every ninety days and has to be renewed by hand.
  asked: [The browser warns that staging is not secure, Der Browser meldet ein abgelaufenes Zertifikat, 浏览器提示网站证书已过期]
- language: de
  text: CSV-Exporte brauchen eine Byte-Order-Mark, sonst zeigt Excel die Umlaute falsch an.
  asked: [Special characters look garbled when the export is opened in a spreadsheet, Im Export sind die Sonderzeichen in Excel kaputt, 导出的表格打开以后是乱码]
- language: zh
  text: 修改翻译文件之后要重启开发服务器，否则页面仍然显示旧的文字。
  asked: [I changed a translation but the page still shows the old text, Meine geänderte Übersetzung erscheint nicht auf der Seite, 改了翻译但是界面没有变化]
- language: en
  text: Never force-push to a shared branch; revert the bad commit instead.
  asked: [Get rid of the commit I pushed to main by mistake, Mach den falschen Commit auf dem gemeinsamen Branch rückgängig, 撤销我误推到主分支的提交]
- language: de
  text: Die Wetter-API erlaubt nur sechzig Anfragen pro Minute, deshalb werden die Antworten zwischengespeichert.
  asked: [The weather service says that we send too many requests, Der Wetterdienst blockiert uns wegen zu vieler Aufrufe, 天气接口提示请求太频繁]
- language: zh
  text: 密码重置链接十五分钟后失效，而且只能使用一次。
  asked: [A user says the link to reset her password does not work, Der Link zum Zurücksetzen des Passworts funktioniert nicht, 找回密码的链接打不开了]
- language: en
  text: The order list is slow because it runs one query for each row; load the customers in a single join.
  asked: [Speed up the orders page, Die Bestellübersicht lädt sehr langsam, 订单列表页面加载太慢]
- language: de
  text: Sicherungen liegen dreißig Tage im Archiv, und die Wiederherstellung wird jeden Monat geprobt.
  asked: ["How long do we keep backups?", "Wie lange heben wir Backups auf?", 备份会保留多长时间]
- language: zh
  text: 安卓应用在后台收不到推送通知，是因为系统的省电模式把它关掉了。
  asked: [Push notifications do not arrive on Android phones, Auf Android-Handys kommen keine Benachrichtigungen an, 安卓手机收不到消息推送]
- language: en
  text: Every button that shows only an icon needs a label, or screen readers cannot announce it.
  asked: [Make the toolbar usable for blind people, Die Symbolleiste soll für blinde Nutzer bedienbar sein, 让盲人用户也能使用这些图标按钮]
- language: de
  text: Der PDF-Dienst verliert Arbeitsspeicher und wird darum nach hundert Dokumenten neu gestartet.
  asked: [The PDF generator runs out of memory, Die PDF-Erzeugung stürzt mit Speichermangel ab, 生成文档的服务内存泄漏了]
- language: zh
  text: 新增依赖库之前要检查许可证，公司不允许使用传染性的开源协议。
  asked: ["May I add this open source library to our dependencies?", "Darf ich diese Open-Source-Bibliothek einbinden?", 我可以引入这个开源库吗]
- language: en
  text: Newsletters land in spam unless they are sent from the verified mail domain.
  asked: [Our emails end up in the junk folder, Unsere E-Mails landen im Spam-Ordner, 我们发的邮件都进了垃圾箱]
- language: de
  text: Nach dem Import neuer Produkte muss der Suchindex neu aufgebaut werden, sonst findet man sie nicht.
  asked: [Newly imported products do not show up in search, Neue Artikel tauchen in der Suche nicht auf, 新导入的商品搜索不到]
- language: zh
  text: 训练模型时要固定随机种子，不然实验结果无法复现。
  asked: [Each training run gives different results, Jeder Trainingslauf liefert andere Ergebnisse, 每次训练出来的结果都不一样]
unanswered:
- [Rename this variable to something clearer, Gib dieser Variable einen besseren Namen, 给这个变量起个更清楚的名字]
- [Write a function that reverses a linked list, "Schreib eine Funktion, die eine verkettete Liste umdreht", 写一个反转链表的函数]
- [Add a dark theme to the settings page, Füge der Einstellungsseite ein dunkles Design hinzu, 给设置页面加一个深色主题]
- [Explain what this regular expression does, "Erklär mir, was dieser reguläre Ausdruck macht", 解释一下这个正则表达式的作用]
- ["What is the capital of Australia?", "Was ist die Hauptstadt von Australien?", 澳大利亚的首都是哪里]
- [Draw a bar chart of the survey answers, Zeichne ein Balkendiagramm der Umfrageantworten, 把问卷的答案画成柱状图]
- [Fix the typo in the readme, Korrigiere den Tippfehler in der Anleitung, 改一下说明文件里的错别字]
- ["Thanks, please carry on", "Danke, mach bitte weiter", 谢谢，请继续]
- [Split this class into two smaller ones, Teile diese Klasse in zwei kleinere auf, 把这个类拆成两个小的]
- [The player falls through the floor in level three, Die Spielfigur fällt im dritten Level durch den Boden, 游戏角色在第三关会掉到地板下面]
- [Centre the logo in the footer, Zentriere das Logo in der Fußzeile, 把页脚的标志居中]
- [Suggest a birthday present for my sister, Schlag ein Geburtstagsgeschenk für meine Schwester vor, 给我妹妹推荐一个生日礼物]
- [Add a command line flag for the output folder, Ergänze eine Kommandozeilenoption für den Ausgabeordner, 加一个指定输出目录的命令行参数]
- ["Why does the compiler complain about this generic type?", "Warum beschwert sich der Compiler über diesen generischen Typ?", 编译器为什么对这个泛型报错]
- [Implement undo and redo in the drawing editor, Baue Rückgängig und Wiederholen in den Zeicheneditor ein, 在绘图编辑器里实现撤销和重做]
- [Calculate the distance between two map coordinates, Berechne die Entfernung zwischen zwei Koordinaten, 计算地图上两个坐标之间的距离]
